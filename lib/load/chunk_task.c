#include "load/chunk_task.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/first_bytes.h"

/* ---- Decoding ---- */

static void end_decoding(sf_chunk_task *task)
{
    sf_decoding_close(task->decoding);
    task->decoding = NULL;
}

bool sf_chunk_task_needs_frame(const sf_chunk_task *task, const sf_input_file *input)
{
    const sf_file_split *split = &task->read_result.split;
    if (task->decoding)
        return !split->chunk.bytes;
    return sf_format_of(input->file.spec)->flags & SF_FORMAT_DECODED &&
           !task->read_result.is_cached && (split->chunk.bytes || split->part.count);
}

sf_result sf_chunk_task_decode(sf_chunk_task *task, const sf_input_file *input,
                               sf_decoding_spec spec, bool has_turn, sf_error *error)
{
    sf_read_result *read = &task->read_result;
    if (!task->decoding) {
        task->text_bytes = read->split.chunk.bytes;
        if (read->split.is_first)
            SF_TRY(sf_check_first_bytes(read->split.chunk, true, error));
        SF_TRY(sf_decoding_open(spec, &read->split, &task->decoding, error));
    }
    read->retrying = false;
    sf_result result =
        sf_decoding_read(task->decoding, has_turn, &read->split, &read->retrying, error);
    if (result != SF_PENDING)
        SF_TRY(sf_input_file_check(input, error));
    if (result == SF_END)
        end_decoding(task);
    return result == SF_END ? SF_OK : result;
}

/* ---- Running ---- */

/* For a block that has been parsed or cached. */
static sf_result allocate(sf_workspace *workspace, sf_sink *sink, size_t lane, size_t bytes,
                          void **memory, sf_error *error)
{
    return workspace->spec->rewriter ? sf_workspace_allocate(workspace, bytes, memory, error)
                                     : sink->allocate(sink, lane, bytes, memory, error);
}

/* Replaces a block that is not the sink's, even after a failure. */
static sf_result rewrite(sf_result so_far, sf_workspace *workspace, sf_sink *sink, size_t lane,
                         sf_sized_block *block, sf_error *error)
{
    size_t bytes = 0;
    void *made = NULL;
    sf_result result = so_far == SF_OK && block->at
                           ? sf_workspace_rewrite(workspace, block->at, &bytes, error)
                           : so_far;
    if (bytes)
        result = sink->allocate(sink, lane, bytes, &made, error);
    sf_workspace_seal(workspace, made);
    *block = (sf_sized_block){made, made ? (uint32_t)bytes : 0};
    return result;
}

static sf_result parse(sf_chunk_task *task, const sf_input_file *input, sf_workspace *workspace,
                       sf_sink *sink, size_t lane, sf_chunk_output *out, sf_error *error)
{
    sf_file_split *split = &task->read_result.split;
    size_t bytes;
    void *block = NULL;
    sf_result result = sf_workspace_parse(workspace, split, &out->parsed.stats, &bytes, error);
    if (bytes)
        result = allocate(workspace, sink, lane, bytes, &block, error);
    sf_workspace_seal(workspace, block);
    sf_cache_handle_put(input->cached, sf_first_block_of(task->number) + task->blocks++, block);
    out->lacked_buffers = result == SF_LIMIT && (!bytes || sf_workspace_is_oversized(workspace));
    if (result == SF_OK)
        result = sf_cache_handle_check(input->cached, error);
    out->parsed.block = (sf_sized_block){block, block ? (uint32_t)bytes : 0};
    out->parsed.has_more = result == SF_OK && (split->chunk.bytes || task->decoding);
    if (!out->parsed.has_more)
        end_decoding(task);
    return result;
}

static sf_result take_from_cache(const sf_chunk_task *task, const sf_input_file *input,
                                 sf_workspace *workspace, sf_sink *sink, size_t lane,
                                 sf_chunk_result *parsed, sf_error *error)
{
    sf_cache_block wanted = task->read_result.cached;
    void *copy = NULL;
    parsed->stats = task->read_result.stats;
    if (wanted.bytes && !wanted.mapped)
        SF_TRY(allocate(workspace, sink, lane, wanted.bytes, &copy, error));
    parsed->block = (sf_sized_block){copy ? copy : wanted.mapped, wanted.bytes};
    return copy ? sf_cache_handle_copy(input->cached, wanted.nth, copy, error) : SF_OK;
}

/* The part of the chunk's credit that has been parsed since the chunk had `bytes_before`. */
static uint64_t take_credit(sf_read_result *read_result, size_t bytes_before)
{
    uint64_t whole = read_result->credit;
    size_t left = read_result->split.chunk.bytes;
    read_result->credit = left ? (uint64_t)((__uint128_t)whole * left / bytes_before) : 0;
    return whole - read_result->credit;
}

/* Frames count the bytes that they stand for: of their file, or of a chunk that may be inflated. */
static uint64_t credit_for_frames(const sf_chunk_task *task, uint64_t bytes)
{
    __uint128_t whole = task->read_result.credit;
    return task->text_bytes ? (uint64_t)(whole * bytes / task->text_bytes) : bytes;
}

sf_result sf_chunk_task_run(sf_chunk_task *task, const sf_input_file *input,
                            sf_workspace *workspace, sf_sink *sink, size_t lane,
                            sf_chunk_output *out, sf_error *error)
{
    size_t bytes_before = task->read_result.split.chunk.bytes;
    bool is_frame = task->decoding;
    *out = (sf_chunk_output){.parsed.number = task->number};
    sf_result result =
        task->read_result.is_cached
            ? take_from_cache(task, input, workspace, sink, lane, &out->parsed, error)
            : parse(task, input, workspace, sink, lane, out, error);
    if (workspace->spec->rewriter)
        result = rewrite(result, workspace, sink, lane, &out->parsed.block, error);
    out->stored_bytes = is_frame           ? credit_for_frames(task, out->parsed.stats.bytes)
                        : task->text_bytes ? 0
                                           : take_credit(&task->read_result, bytes_before);
    uint64_t line = out->parsed.stats.fatal_line;
    if (result == SF_DATA && line)
        sf_error_within(error, "%s:%" PRIu64, input->origin.path, line);
    else if (result == SF_DATA || out->lacked_buffers)
        sf_error_within(error, "%s", input->origin.path);
    return result;
}

/* ---- Suspending ---- */

bool sf_suspended_add(sf_suspended_list *list, const sf_chunk_task *task, sf_workspace *workspace)
{
    sf_suspended_task *added = malloc(sizeof *added), *before = NULL, *each;
    if (!added) {
        sf_decoding_close(task->decoding);
        return false;
    }
    *added = (sf_suspended_task){.task = *task,
                                 .text.tracker = &added->tracker,
                                 .tracker = sf_tracker_of(workspace->tracker.pool, SF_BUFFERS)};
    if (task->is_read)
        sf_chunk_buffer_swap(&added->text, &workspace->text);
    SLIST_FOREACH (each, list, link)
        if (each->task.number < task->number)
            before = each;
    if (before)
        SLIST_INSERT_AFTER(before, added, link);
    else
        SLIST_INSERT_HEAD(list, added, link);
    return true;
}

static void free_first(sf_suspended_list *list)
{
    sf_suspended_task *first = SLIST_FIRST(list);
    SLIST_REMOVE_HEAD(list, link);
    sf_chunk_buffer_free(&first->text);
    free(first);
}

sf_chunk_task sf_suspended_take(sf_suspended_list *list, sf_workspace *workspace)
{
    sf_suspended_task *first = SLIST_FIRST(list);
    sf_chunk_task task = first->task;
    if (task.is_read)
        sf_chunk_buffer_swap(&first->text, &workspace->text);
    free_first(list);
    return task;
}

void sf_suspended_free(sf_suspended_list *list)
{
    while (!SLIST_EMPTY(list)) {
        end_decoding(&SLIST_FIRST(list)->task);
        free_first(list);
    }
}
