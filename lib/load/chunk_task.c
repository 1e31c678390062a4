#include "load/chunk_task.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- Running ---- */

static sf_result parse(sf_chunk_job *job, const sf_input *input, sf_workspace *workspace,
                       sf_sink *sink, size_t lane, sf_job_output *out, sf_error *error)
{
    sf_passage *passage = &job->reading.passage;
    size_t bytes;
    void *block = NULL;
    sf_result result = sf_workspace_parse(workspace, passage, &out->piece.tally, &bytes, error);
    if (bytes)
        result = sink->allocate(sink, lane, bytes, &block, error);
    sf_workspace_seal(workspace, block);
    sf_cached_put(input->cached, sf_first_block_of(job->number) + job->pieces++, block);
    out->lacked_buffers = result == SF_LIMIT && (!bytes || sf_workspace_is_swollen(workspace));
    out->piece.block = (sf_sized_block){block, block ? (uint32_t)bytes : 0};
    out->piece.has_sequel = result == SF_OK && passage->chunk.bytes;
    return result;
}

static sf_result recall(const sf_chunk_job *job, const sf_input *input, sf_sink *sink, size_t lane,
                        sf_piece *piece, sf_error *error)
{
    sf_cached_block wanted = job->reading.cached;
    void *copy = NULL;
    piece->tally = job->reading.tally;
    if (wanted.bytes && !wanted.mapped)
        SF_TRY(sink->allocate(sink, lane, wanted.bytes, &copy, error));
    piece->block = (sf_sized_block){copy ? copy : wanted.mapped, wanted.bytes};
    return copy ? sf_cached_copy(input->cached, wanted.nth, copy, error) : SF_OK;
}

/* The part of the chunk's share of its file that has been parsed since it had `bytes_before`. */
static uint64_t take_share(sf_reading *reading, size_t bytes_before)
{
    uint64_t whole = reading->share;
    size_t left = reading->passage.chunk.bytes;
    reading->share = left ? (uint64_t)((__uint128_t)whole * left / bytes_before) : 0;
    return whole - reading->share;
}

sf_result sf_chunk_job_run(sf_chunk_job *job, const sf_input *input, sf_workspace *workspace,
                           sf_sink *sink, size_t lane, sf_job_output *out, sf_error *error)
{
    size_t bytes_before = job->reading.passage.chunk.bytes;
    *out = (sf_job_output){.piece.number = job->number};
    sf_result result = job->reading.is_cached
                           ? recall(job, input, sink, lane, &out->piece, error)
                           : parse(job, input, workspace, sink, lane, out, error);
    out->stored_bytes = take_share(&job->reading, bytes_before);
    uint64_t line = out->piece.tally.fatal_line;
    if (result == SF_DATA && line)
        sf_error_within(error, "%s:%" PRIu64, input->origin.path, line);
    else if (result == SF_DATA || out->lacked_buffers)
        sf_error_within(error, "%s", input->origin.path);
    return result;
}

/* ---- Suspending ---- */

bool sf_chunk_job_suspend(sf_suspended_job **list, const sf_chunk_job *job, sf_workspace *workspace)
{
    sf_suspended_job *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    while (*list && (*list)->job.number < job->number)
        list = &(*list)->next;
    *kept = (sf_suspended_job){.job = *job,
                               .text.meter = &kept->meter,
                               .meter = sf_meter_of(workspace->meter.pool, SF_BUFFERS),
                               .next = *list};
    if (job->is_read)
        sf_text_swap(&kept->text, &workspace->text);
    *list = kept;
    return true;
}

static void free_first(sf_suspended_job **list)
{
    sf_suspended_job *first = *list;
    *list = first->next;
    sf_text_free(&first->text);
    free(first);
}

sf_chunk_job sf_chunk_job_resume(sf_suspended_job **list, sf_workspace *workspace)
{
    sf_chunk_job job = (*list)->job;
    if (job.is_read)
        sf_text_swap(&(*list)->text, &workspace->text);
    free_first(list);
    return job;
}

void sf_chunk_jobs_free(sf_suspended_job **list)
{
    while (*list)
        free_first(list);
}
