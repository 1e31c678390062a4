/* A block store gives one reader access to records that need not all be in memory. The reader pins
 * a range, uses the view that it gets, and releases it. A stream is a store (stream/stream.h), and
 * so is any sf_blocks. */
#pragma once

#include "block/blocks.h"

typedef struct sf_block_store sf_block_store;

/* Blocks that stay in memory until the view is released. */
typedef struct {
    sf_block_store *store;
    sf_blocks blocks;
    uint64_t first; /* the index in the store of the blocks' first record */
} sf_block_view;

typedef struct {
    uint64_t first, stop; /* records */
    uint64_t scan_group;  /* a hint: readers with equal values will pin the same ranges */
    bool awaited;         /* a trainer is waiting, so this is no read-ahead */
    sf_bookmark bookmark; /* at or before `first`: where a stream may start */
    bool shuffle;         /* with these two, for a stream that has its own order of files: */
    uint64_t seed, epoch;
} sf_pin_request;

typedef struct {
    /* Never blocks; one thread at a time. The store may forget the records before `first`, so going
     * back can be slow. If the store ends before `stop`, `stop` becomes its length, and if that
     * leaves no records `*view` is NULL. After SF_PENDING, ask again when the timer fires. */
    sf_result (*pin)(sf_block_store *store, sf_pin_request *request, sf_block_view **view,
                     sf_error *error);

    /* Optional, after a `pin` that has the record: the last bookmark at or before it. */
    sf_bookmark (*bookmark)(sf_block_store *store, uint64_t record);

    /* From any thread, once for each view that `pin` gave. */
    void (*release)(sf_block_view *view);

    /* After all views are released. */
    void (*free)(sf_block_store *store);
} sf_block_store_ops;

struct sf_block_store {
    const sf_block_store_ops *ops;
    int timer; /* the store's own (base/timer.h), or -1 if it is never pending */
};

/* The store of blocks that are all in memory. It borrows them. */
sf_result sf_memory_store_new(const sf_blocks *blocks, sf_block_store **store, sf_error *error);
