#include "pack/pack_task.h"

#include <stdlib.h>

enum {
    ROWS_AT_ONCE = 64
};

void sf_pack_task_init(sf_pack_task *task, sf_growth_hook *growth_hook)
{
    *task = (sf_pack_task){
        .growth_hook = growth_hook,
        .cursor_room.growth_hook = growth_hook,
        .table.growth_hook = growth_hook,
        .records.growth_hook = growth_hook,
        .converted.growth_hook = growth_hook,
        .spans.growth_hook = growth_hook,
        .scratch.growth_hook = growth_hook,
        .kept.growth_hook = growth_hook,
        .distinct = {.keys.growth_hook = growth_hook, .slots.growth_hook = growth_hook},
    };
}

/* Measures when `out` is NULL. */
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

static void spans_of(const sf_blocks *blocks, uint64_t record, sf_span *spans)
{
    const sf_block_ref *ref = sf_blocks_find(blocks->index, record);
    sf_record_spans(ref->block, sf_block_ref_record(ref, record), sf_block_fields(ref->block),
                    spans);
}

/* Makes every row anew, with its donor's fields. Measures when `out` is NULL. */
static size_t splice_slot_shuffle(sf_pack_task *task, char *out)
{
    const sf_selection *selection = &task->selection;
    const sf_block *layout = selection->blocks->layout;
    sf_span *own = task->spans.at, *donated = own + sf_block_fields(layout);
    size_t bytes = 0;
    for (uint32_t row = 0; row < selection->count; row++) {
        uint64_t record = sf_selection_record(selection, row);
        spans_of(selection->blocks, record, own);
        spans_of(selection->blocks, sf_slot_shuffle_source(selection->slot_shuffle, record),
                 donated);
        for (uint32_t field = 0; field < layout->fields[SF_IDS]; field++)
            if (selection->slot_shuffle->fields[field])
                own[field] = donated[field];
        char *to = out ? out + bytes : NULL;
        bytes += sf_spans_write(own, layout, to);
        task->records.at[row] = to;
    }
    return bytes;
}

/* In two short loops, so that the processor overlaps many rows' hashes, and then their misses. */
static bool find_records(const sf_selection *wanted, const char **records)
{
    const sf_selection selection = *wanted;
    const sf_block_index index = selection.blocks->index;
    bool all_common = true;
    for (uint32_t first = 0; first < selection.count; first += ROWS_AT_ONCE) {
        uint64_t numbers[ROWS_AT_ONCE];
        uint32_t count = (uint32_t)sf_min(ROWS_AT_ONCE, selection.count - first);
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

sf_result sf_pack_task_locate(sf_pack_task *task, sf_error *error)
{
    if (task->records.count == task->selection.count)
        return SF_OK;
    if (!sf_vec_reserve(&task->records, task->selection.count))
        return sf_fail_memory(error);
    const sf_selection *selection = &task->selection;
    if (selection->slot_shuffle &&
        !sf_vec_reserve(&task->spans, 2 * (size_t)sf_block_fields(selection->blocks->layout)))
        return sf_fail_memory(error);
    if (selection->slot_shuffle || !find_records(selection, task->records.at)) {
        size_t (*rewrite)(sf_pack_task *, char *) =
            selection->slot_shuffle ? splice_slot_shuffle : convert_uncommon;
        size_t bytes = rewrite(task, NULL) + SF_BLOCK_SLACK;
        if (!sf_vec_reserve(&task->converted, bytes))
            return sf_fail_memory(error);
        rewrite(task, task->converted.at);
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

void sf_pack_task_free(sf_pack_task *task)
{
    free(task->cursor_room.at);
    free(task->table.at);
    free(task->records.at);
    free(task->converted.at);
    free(task->spans.at);
    free(task->scratch.at);
    free(task->kept.at);
    sf_id_map_free(&task->distinct);
    if (task->inner)
        sf_pack_task_free(task->inner);
    free(task->inner);
    if (task->selector_state)
        task->selector_state->free(task->selector_state);
}
