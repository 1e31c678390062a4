#include "pack/pack_task.h"

#include <stdlib.h>

enum {
    GROUP = 64
};

void sf_job_init(sf_job *job, sf_payer *payer)
{
    *job = (sf_job){
        .payer = payer,
        .cursor_room.payer = payer,
        .table.payer = payer,
        .records.payer = payer,
        .converted.payer = payer,
        .spans.payer = payer,
        .scratch.payer = payer,
        .kept.payer = payer,
        .distinct = {.keys.payer = payer, .slots.payer = payer},
    };
}

/* Measures when `out` is NULL. */
static size_t convert_uncommon(sf_job *job, char *out)
{
    const sf_blocks *blocks = job->selection.blocks;
    size_t bytes = 0;
    for (uint32_t row = 0; row < job->selection.count; row++) {
        const sf_block_ref *ref =
            sf_blocks_find(blocks->index, sf_selection_record(&job->selection, row));
        if (ref->common)
            continue;
        char *to = out ? out + bytes : NULL;
        bytes += sf_record_convert(ref->block, job->records.at[row], blocks->layout, to);
        if (to)
            job->records.at[row] = to;
    }
    return bytes;
}

static void spans_of(const sf_blocks *blocks, uint64_t record, sf_span *spans)
{
    const sf_block_ref *ref = sf_blocks_find(blocks->index, record);
    sf_record_spans(ref->block, sf_block_ref_record(ref, record), sf_block_fields(ref->block),
                    spans);
}

/* Makes every row anew, with its donor's fields. Measures when `out` is NULL. */
static size_t splice_donors(sf_job *job, char *out)
{
    const sf_selection *selection = &job->selection;
    const sf_block *layout = selection->blocks->layout;
    sf_span *own = job->spans.at, *donated = own + sf_block_fields(layout);
    size_t bytes = 0;
    for (uint32_t row = 0; row < selection->count; row++) {
        uint64_t record = sf_selection_record(selection, row);
        spans_of(selection->blocks, record, own);
        spans_of(selection->blocks, sf_donor_of(selection->donors, record), donated);
        for (uint32_t field = 0; field < layout->fields[SF_IDS]; field++)
            if (selection->donors->fields[field])
                own[field] = donated[field];
        char *to = out ? out + bytes : NULL;
        bytes += sf_spans_write(own, layout, to);
        job->records.at[row] = to;
    }
    return bytes;
}

/* In two short loops, so that the processor overlaps many rows' hashes, and then their misses. */
static bool find_records(const sf_selection *wanted, const char **records)
{
    const sf_selection selection = *wanted;
    const sf_block_index index = selection.blocks->index;
    bool all_common = true;
    for (uint32_t first = 0; first < selection.count; first += GROUP) {
        uint64_t numbers[GROUP];
        uint32_t count = (uint32_t)sf_min(GROUP, selection.count - first);
        for (uint32_t i = 0; i < count; i++)
            numbers[i] = sf_selection_record(&selection, first + i);
        for (uint32_t i = 0; i < count; i++) {
            const sf_block_ref *ref = sf_blocks_find(index, numbers[i]);
            records[first + i] = sf_block_ref_record(ref, numbers[i]);
            all_common &= ref->common;
        }
    }
    return all_common;
}

sf_result sf_job_locate(sf_job *job, sf_error *error)
{
    if (job->records.count == job->selection.count)
        return SF_OK;
    if (!sf_vec_reserve(&job->records, job->selection.count))
        return sf_fail_memory(error);
    const sf_selection *selection = &job->selection;
    if (selection->donors &&
        !sf_vec_reserve(&job->spans, 2 * (size_t)sf_block_fields(selection->blocks->layout)))
        return sf_fail_memory(error);
    if (selection->donors || !find_records(selection, job->records.at)) {
        size_t (*rewrite)(sf_job *, char *) = selection->donors ? splice_donors : convert_uncommon;
        size_t bytes = rewrite(job, NULL) + SF_BLOCK_SLACK;
        if (!sf_vec_reserve(&job->converted, bytes))
            return sf_fail_memory(error);
        rewrite(job, job->converted.at);
    }
    job->records.count = job->selection.count;
    return SF_OK;
}

void *sf_job_scratch(sf_job *job, size_t bytes)
{
    return sf_vec_reserve(&job->scratch, bytes + 1) ? job->scratch.at : NULL;
}

uint64_t sf_job_take(sf_job *job, uint64_t bytes)
{
    uint64_t at = job->bytes;
    job->bytes = sf_round_up(at + bytes, SF_CACHE_LINE);
    return at;
}

void sf_job_free(sf_job *job)
{
    free(job->cursor_room.at);
    free(job->table.at);
    free(job->records.at);
    free(job->converted.at);
    free(job->spans.at);
    free(job->scratch.at);
    free(job->kept.at);
    sf_numbering_free(&job->distinct);
    if (job->inner)
        sf_job_free(job->inner);
    free(job->inner);
    if (job->drawn)
        job->drawn->free(job->drawn);
}
