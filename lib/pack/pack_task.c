#include "pack/pack_task.h"

#include <stdlib.h>
#include <string.h>

enum {
    COPY_COST = 32 << 10, /* starting a copy to a device takes as long as about this many bytes */
};

typedef struct sf_pack_state {
    SLIST_ENTRY(sf_pack_state) link;
    const void *owner;
    void (*release)(void *state);
    max_align_t payload[];
} sf_pack_state;

void sf_pack_task_init(sf_pack_task *task, sf_growth_hook *growth_hook)
{
    *task = (sf_pack_task){
        .growth_hook = growth_hook,
        .cursor_buffer.growth_hook = growth_hook,
        .table.growth_hook = growth_hook,
        .host_ranges.growth_hook = growth_hook,
        .records.growth_hook = growth_hook,
        .converted.growth_hook = growth_hook,
        .scratch.growth_hook = growth_hook,
        .gathered = sf_arrays_of(growth_hook),
    };
}

void sf_pack_task_free(sf_pack_task *task)
{
    free(task->cursor_buffer.at);
    free(task->table.at);
    free(task->host_ranges.at);
    free(task->records.at);
    free(task->converted.at);
    free(task->scratch.at);
    sf_arrays_free(&task->gathered);
    while (!SLIST_EMPTY(&task->states)) {
        sf_pack_state *state = SLIST_FIRST(&task->states);
        SLIST_REMOVE_HEAD(&task->states, link);
        state->release(state->payload);
        free(state);
    }
}

void sf_pack_task_select(sf_pack_task *task, sf_selection selection)
{
    task->selection = selection;
    task->records.count = 0;
    task->is_rewritten = false;
}

/* Converts the records whose blocks lack the common layout, and returns their size. With `out` NULL
 * it only measures. */
static size_t convert_uncommon(sf_pack_task *task, char *out)
{
    const sf_blocks *blocks = task->selection.blocks;
    size_t bytes = 0;
    for (uint32_t row = 0; row < task->selection.count; row++) {
        const sf_block_ref *ref =
            sf_blocks_find(blocks->index, sf_selection_record(&task->selection, row));
        if (ref->common)
            continue;
        char *to = out ? out + bytes : NULL;
        bytes += sf_record_convert(ref->block, task->records.at[row], blocks->layout, to);
        if (to)
            task->records.at[row] = to;
    }
    return bytes;
}

/* Returns whether all records have the common layout. It works in two short loops, so that the
 * processor overlaps many rows' hashes, and then their cache misses. */
static bool find_records(const sf_selection *wanted, const char **records)
{
    const sf_selection selection = *wanted;
    const sf_block_index index = selection.blocks->index;
    bool all_common = true;
    for (uint32_t first = 0; first < selection.count; first += SF_ORDER_RUN) {
        uint64_t numbers[SF_ORDER_RUN];
        uint32_t count = (uint32_t)sf_min(SF_ORDER_RUN, selection.count - first);
        sf_selection_records(&selection, first, count, numbers);
        for (uint32_t i = 0; i < count; i++) {
            const sf_block_ref *ref = sf_blocks_find(index, numbers[i]);
            records[first + i] = sf_block_ref_record(ref, numbers[i]);
            all_common &= ref->common;
        }
    }
    return all_common;
}

sf_result sf_pack_task_locate(sf_pack_task *task, sf_error *error)
{
    if (task->records.count == task->selection.count)
        return SF_OK;
    if (!sf_vec_reserve(&task->records, task->selection.count))
        return sf_fail_memory(error);
    if (!find_records(&task->selection, task->records.at)) {
        size_t bytes = convert_uncommon(task, NULL) + SF_BLOCK_SLACK;
        if (!sf_vec_reserve(&task->converted, bytes))
            return sf_fail_memory(error);
        convert_uncommon(task, task->converted.at);
    }
    task->records.count = task->selection.count;
    return SF_OK;
}

void *sf_pack_task_scratch(sf_pack_task *task, size_t bytes)
{
    return sf_vec_reserve(&task->scratch, bytes + 1) ? task->scratch.at : NULL;
}

uint64_t sf_pack_task_reserve(sf_pack_task *task, uint64_t bytes)
{
    uint64_t at = task->bytes;
    task->bytes = sf_round_up(at + bytes, SF_CACHE_LINE);
    return at;
}

bool sf_pack_task_add_host_range(sf_pack_task *task, uint64_t at, uint64_t bytes)
{
    if (task->host_ranges.count) {
        sf_byte_range *last = &task->host_ranges.at[task->host_ranges.count - 1];
        if (at - (last->at + last->bytes) < COPY_COST) {
            last->bytes = at + bytes - last->at;
            return true;
        }
    }
    return !bytes || sf_vec_push(&task->host_ranges, ((sf_byte_range){at, bytes}));
}

void *sf_pack_task_state(const sf_pack_task *task, const void *owner)
{
    sf_pack_state *state;
    SLIST_FOREACH (state, &task->states, link)
        if (state->owner == owner)
            return state->payload;
    return NULL;
}

void *sf_pack_task_add_state(sf_pack_task *task, const void *owner, size_t bytes,
                             void (*release)(void *state))
{
    sf_pack_state *state = calloc(1, sizeof *state + bytes);
    if (!state)
        return NULL;
    state->owner = owner;
    state->release = release;
    SLIST_INSERT_HEAD(&task->states, state, link);
    return state->payload;
}
