/* The bodies of the daemon's kernels, which turn blocks on a GPU into columns. Each is one thread's
 * work. Three run in turn, for several batches at once, though the scan only
 * if some field varies:
 *
 *     locate  by row            finds the record, and where each field starts in it
 *     scan    by varying field  turns its lengths into offsets, by an exclusive prefix sum
 *     copy    by field and row  writes values, lengths and offsets
 *
 * They read nothing from an entry, because the trainer can write there. */
#pragma once

#include "block/blocks.h"
#include "pack/field_copy.h"
#include "plan/order.h"
#include "ring/program.h"

typedef struct {
    const char *record;
    uint32_t id_bytes; /* the blocks of a resident pass may differ in it */
} sf_kernel_row;

/* One batch. Every pointer is the device's. */
typedef struct {
    sf_block_index index;
    const uint64_t *list; /* the rows, as in sf_selection */
    sf_order order;
    uint64_t first;
    uint32_t count;
    uint32_t copy_count, id_fields;
    const sf_field_copy *copies;
    char *data;

    sf_kernel_row *rows; /* [count] */
    uint32_t *starts;    /* [field][count]: bytes into the record */
    uint32_t *offsets;   /* [field][count + 1]: lengths, and after the scan their prefix sums */
} sf_kernel_task;

SF_HOST_DEVICE uint32_t *sf_kernel_offsets(const sf_kernel_task *task, uint32_t field)
{
    return task->offsets + (size_t)field * (task->count + 1);
}

SF_HOST_DEVICE bool sf_kernel_scans(const sf_kernel_task *task, uint32_t field)
{
    return task->copies[field].code < 0 && task->copies[field].out_bytes;
}

SF_HOST_DEVICE void sf_kernel_locate(const sf_kernel_task *task, uint32_t row)
{
    if (row >= task->count)
        return;
    uint64_t number =
        task->list ? task->list[row] : sf_order_record(&task->order, task->first + row);
    const sf_block_ref *ref = sf_blocks_find(task->index, number);
    const sf_block *block = ref->block;
    const char *record = sf_block_ref_record(ref, number);
    task->rows[row].record = record;
    task->rows[row].id_bytes = block->id_bytes;

    uint32_t at = block->values_at;
    for (uint32_t field = 0; field < task->copy_count; field++) {
        uint32_t length = sf_block_length(block, record, field);
        task->starts[(size_t)field * task->count + row] = at;
        if (sf_kernel_scans(task, field))
            sf_kernel_offsets(task, field)[row] = length;
        at += length * sf_block_value_bytes(block, field);
    }
}

/* The `nth` value of a row's field goes to index `offset` of the column. */
SF_HOST_DEVICE void sf_kernel_copy_value(const sf_kernel_task *task, const sf_field_copy *copy,
                                         uint32_t field, uint32_t row, uint32_t nth, size_t offset)
{
    const char *from = task->rows[row].record + task->starts[(size_t)field * task->count + row];
    char *to = task->data + copy->values_at;
    if (copy->out_bytes == 1) {
        to[offset] = from[nth];
        return;
    }
    bool wide = field < task->id_fields && task->rows[row].id_bytes == 8;
    uint64_t value = wide ? ((const uint64_t *)from)[nth] : ((const uint32_t *)from)[nth];
    if (copy->out_bytes == 8)
        ((uint64_t *)to)[offset] = value;
    else
        ((uint32_t *)to)[offset] = (uint32_t)value;
}

/* Runs for rows 0 to count: the last writes only the final offset. */
SF_HOST_DEVICE void sf_kernel_copy(const sf_kernel_task *task, uint32_t field, uint32_t row)
{
    const sf_field_copy copy = task->copies[field];
    if (!copy.out_bytes || row > task->count)
        return;
    const uint32_t *offsets = sf_kernel_offsets(task, field);
    uint32_t offset = copy.code < 0 ? offsets[row] : row * (uint32_t)copy.code;
    if (copy.offsets_at != SF_ABSENT)
        ((int64_t *)(task->data + copy.offsets_at))[row] = offset;
    if (row == task->count)
        return;
    uint32_t length = copy.code < 0 ? offsets[row + 1] - offset : (uint32_t)copy.code;
    if (copy.lengths_at != SF_ABSENT)
        ((int32_t *)(task->data + copy.lengths_at))[row] = (int32_t)length;

    if (copy.code < 0) {
        for (uint32_t nth = 0; nth < length; nth++)
            sf_kernel_copy_value(task, &copy, field, row, nth, offset + nth);
        return;
    }
    /* With a fixed length, adjacent threads write adjacent values, so their stores coalesce. */
    for (uint32_t turn = 0, at = row; turn < length; turn++, at += task->count)
        sf_kernel_copy_value(task, &copy, field, at / length, at % length, at);
}
