/* A cursor says which records come next, as one selection for each batch. Packers see only the
 * selections. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "base/vec.h"
#include "block/blocks.h"
#include "plan/order.h"

typedef struct {
    /* Valid until the selection is released. NULL if the rows are not records, until a selector has
     * turned them into records (pack/columns.h). */
    const sf_blocks *blocks;
    uint32_t count;
    uint32_t real; /* the first `real` rows are not padding */

    /* The rows: a list or, if that is NULL, `count` positions of an order from `first`. */
    const uint64_t *list;
    sf_order order;
    uint64_t first;

    /* Optional: group g is rows groups[g] to groups[g + 1] - 1. */
    const uint32_t *groups;
    uint32_t group_count;

    /* A record's number in the dataset is `base` plus its place among the blocks or, if they are
     * numbered, is at its block's end, which has a uint64 for each row. */
    uint64_t base;
    bool is_numbered;

    void *pin;                /* the cursor's own, for `release`; selectors keep it */
    uint64_t epoch, position; /* of the step's start; set by the plan cursor only */
} sf_selection;

SF_HOST_DEVICE uint64_t sf_selection_record(const sf_selection *selection, uint32_t row)
{
    return selection->list ? selection->list[row]
                           : sf_order_record(&selection->order, selection->first + row);
}

/* The same for `count` rows, and faster. `records` may be the selection's own list. */
static inline void sf_selection_records(const sf_selection *selection, uint32_t first,
                                        uint32_t count, uint64_t *records)
{
    if (selection->list)
        memmove(records, selection->list + first, count * sizeof *records);
    for (uint32_t done = 0; !selection->list && done < count; done += SF_ORDER_RUN)
        sf_order_records(&selection->order, selection->first + first + done,
                         sf_min(SF_ORDER_RUN, count - done), records + done);
}

static inline uint64_t sf_selection_number_of(const sf_selection *selection, uint64_t record)
{
    uint64_t number;
    if (!selection->is_numbered)
        return selection->base + record;
    const sf_block_ref *ref = sf_blocks_find(selection->blocks->index, record);
    const char *end = (const char *)ref->block + ref->block->bytes;
    memcpy(&number, end - (ref[1].first - record) * sizeof number, sizeof number);
    return number;
}

static inline uint64_t sf_selection_number(const sf_selection *selection, uint32_t row)
{
    return sf_selection_number_of(selection, sf_selection_record(selection, row));
}

/* Of all rows. */
static inline void sf_selection_numbers(const sf_selection *selection, uint64_t *numbers)
{
    sf_selection_records(selection, 0, selection->count, numbers);
    for (uint32_t row = 0; row < selection->count; row++)
        numbers[row] = sf_selection_number_of(selection, numbers[row]);
}

typedef struct {
    uint64_t epoch;
    uint64_t position;    /* records handed to all ranks */
    sf_bookmark bookmark; /* only a hint */
} sf_cursor_state;

/* Called by one thread at a time, under the batch producer's lock: `next` must be quick. */
typedef struct sf_cursor sf_cursor;
struct sf_cursor {
    /* SF_END after the epoch's last batch, or SF_PENDING until `timer` fires. The selection's lists
     * go in `buffer`, which lasts until the batch is packed. */
    sf_result (*next)(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer,
                      sf_error *error);
    sf_cursor_state (*save)(const sf_cursor *cursor);
    sf_result (*restore)(sf_cursor *cursor, sf_cursor_state state, sf_error *error);
    void (*free)(sf_cursor *cursor);
    uint64_t steps; /* in a whole epoch, or SF_UNKNOWN */

    /* Optional: as `next`, but any run of an epoch's positions, and the state stays as it is. */
    sf_result (*select)(sf_cursor *cursor, sf_cursor_state start, uint32_t count,
                        sf_selection *selection, sf_bytes *buffer, sf_error *error);

    /* Optional. Called from any thread for each selection, once its batch has been packed. */
    void (*release)(const sf_selection *selection);
    bool may_be_pending;
    int timer;    /* see base/timer.h; only in such a cursor */
    bool awaited; /* set by the caller before each `next`: the trainer has run out of batches */
};
