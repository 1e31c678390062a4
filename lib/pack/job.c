#include "pack/job.h"

#include <stdlib.h>

enum {
    GROUP = 64
};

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
    if (!find_records(&job->selection, job->records.at)) {
        size_t bytes = convert_uncommon(job, NULL) + SF_BLOCK_SLACK;
        if (!sf_vec_reserve(&job->converted, bytes))
            return sf_fail_memory(error);
        convert_uncommon(job, job->converted.at);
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
    free(job->scratch.at);
}
