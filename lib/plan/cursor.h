/* A cursor says which records come next. Packers see only its selections. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "block/blocks.h"
#include "plan/order.h"

/* Some id fields of each row are not its own, but a donor's: one of a sample of the records, chosen
 * by the row's record alone. */
typedef struct {
    const bool *fields; /* by id field */
    sf_order sample;
    uint64_t count; /* the sample is that many positions of the order */
} sf_slot_shuffle;

SF_HOST_DEVICE uint64_t sf_slot_shuffle_source(const sf_slot_shuffle *slot_shuffle, uint64_t record)
{
    return sf_order_record(
        &slot_shuffle->sample,
        sf_order_hash(record, slot_shuffle->sample.keys[0]) * slot_shuffle->count >> 32);
}

typedef struct {
    const sf_blocks *blocks; /* they last until the selection is released */
    uint32_t count;
    uint32_t real; /* the first `real` are not padding */

    /* The rows: a list or, if that is NULL, `count` positions of an order from `first`. */
    const uint64_t *list;
    sf_order order;
    uint64_t first;

    /* Optional: group g is rows groups[g] to groups[g + 1] - 1. */
    const uint32_t *groups;
    uint32_t group_count;

    uint64_t base;                       /* the index in the dataset of the blocks' first record */
    const sf_slot_shuffle *slot_shuffle; /* or NULL */
    uint64_t epoch;                      /* from a plan */
} sf_selection;

SF_HOST_DEVICE uint64_t sf_selection_record(const sf_selection *selection, uint32_t row)
{
    return selection->list ? selection->list[row]
                           : sf_order_record(&selection->order, selection->first + row);
}

typedef struct {
    uint64_t epoch;
    uint64_t position; /* records handed to all ranks */
} sf_cursor_state;

/* One thread at a time calls it, under a lock: `next` must be quick. */
typedef struct sf_cursor sf_cursor;
struct sf_cursor {
    /* SF_END after the epoch's last, or SF_PENDING until `alarm` rings. Lists go in `room`, which
     * lasts until the batch is packed. */
    sf_result (*next)(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer,
                      sf_error *error);
    sf_cursor_state (*save)(const sf_cursor *cursor);
    sf_result (*restore)(sf_cursor *cursor, sf_cursor_state state, sf_error *error);
    void (*free)(sf_cursor *cursor);
    uint64_t steps; /* in a whole epoch, or SF_UNKNOWN */

    /* Optional, and from any thread: each selection is given back once it has been packed. */
    void (*release)(const sf_selection *selection);
    int timer;    /* see base/timer.h; only in a cursor that can be pending */
    bool awaited; /* the caller's word, before each `next`, that a trainer has run out of batches */
};
