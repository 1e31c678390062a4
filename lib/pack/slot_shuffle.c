#include "pack/slot_shuffle.h"

#include <stdlib.h>

#define SAMPLE_EPOCH UINT64_MAX /* keeps the sample independent of any epoch's order */

typedef struct {
    sf_selector selector;
    sf_order sample; /* the candidates are its first positions */
    uint64_t candidates;
    bool is_shuffled[]; /* by id field */
} slot_shuffle;

static uint64_t source_of(const slot_shuffle *self, uint64_t record)
{
    uint64_t position = sf_order_hash(record, self->sample.keys[0]) * self->candidates >> 32;
    return sf_order_record(&self->sample, position);
}

static void spans_of(const sf_blocks *blocks, uint64_t record, sf_span *spans)
{
    const sf_block_ref *ref = sf_blocks_find(blocks->index, record);
    sf_record_spans(ref->block, sf_block_ref_record(ref, record), sf_block_fields(ref->block),
                    spans);
}

/* Writes each row's new record, and returns the size of all. With `out` NULL it only measures.
 * `spans` has space for the fields of two records. */
static size_t rewrite(const slot_shuffle *self, sf_pack_task *task, sf_span *spans, char *out)
{
    const sf_selection *selection = &task->selection;
    const sf_block *layout = selection->blocks->layout;
    sf_span *source = spans + sf_block_fields(layout);
    size_t bytes = 0;
    for (uint32_t row = 0; row < selection->count; row++) {
        uint64_t record = sf_selection_record(selection, row);
        spans_of(selection->blocks, record, spans);
        spans_of(selection->blocks, source_of(self, record), source);
        for (uint32_t field = 0; field < layout->fields[SF_IDS]; field++)
            if (self->is_shuffled[field])
                spans[field] = source[field];
        char *to = out ? out + bytes : NULL;
        bytes += sf_spans_write(spans, layout, to);
        task->records.at[row] = to;
    }
    return bytes;
}

static void release_records(void *records)
{
    free(((sf_bytes *)records)->at);
}

/* The task's state is the new records. It reads the blocks, and not the task's `records`, so it
 * must come before any other selector that rewrites those. */
static sf_result apply(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const slot_shuffle *self = SF_CONTAINER_OF(selector, const slot_shuffle, selector);
    sf_bytes *records = sf_pack_task_state(task, self);
    if (!records)
        records = sf_pack_task_add_state(task, self, sizeof *records, release_records);
    size_t fields = sf_block_fields(task->selection.blocks->layout);
    sf_span *spans = sf_pack_task_scratch(task, 2 * fields * sizeof *spans);
    if (!records || !spans || !sf_vec_reserve(&task->records, task->selection.count))
        return sf_fail_memory(error);
    records->growth_hook = task->growth_hook;
    size_t bytes = rewrite(self, task, spans, NULL) + SF_BLOCK_SLACK;
    if (!sf_vec_reserve(records, bytes))
        return sf_fail_memory(error);
    rewrite(self, task, spans, records->at);
    task->records.count = task->selection.count;
    task->is_rewritten = true;
    return SF_OK;
}

sf_result sf_columns_add_slot_shuffle(sf_columns *columns, const sf_blocks *blocks,
                                      const sf_schema *schema, char *const *names,
                                      size_t name_count, uint64_t candidates, uint64_t seed,
                                      sf_error *error)
{
    slot_shuffle *self = calloc(1, sizeof *self + schema->fields[SF_IDS] * sizeof(bool));
    if (!self)
        return sf_fail_memory(error);
    self->selector = (sf_selector){.apply = apply, .free = free};
    self->sample = sf_order_make(0, blocks->records, true, seed, SAMPLE_EPOCH);
    self->candidates = sf_min(sf_min(candidates, blocks->records), UINT32_MAX);
    SF_TRY(sf_columns_add_selector(columns, &self->selector, error));
    for (size_t i = 0; i < name_count; i++) {
        const sf_slot *slot = sf_schema_find(schema, names[i]);
        if (!slot || !slot->used)
            return sf_fail(error, SF_NOT_FOUND, "there is no slot '%s' to shuffle", names[i]);
        if (slot->kind != SF_IDS)
            return sf_fail(error, SF_INVALID, "only ids can be shuffled, and slot '%s' has none",
                           names[i]);
        self->is_shuffled[slot->field] = true;
    }
    return SF_OK;
}
