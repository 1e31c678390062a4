/* Tracks one owner's heap memory against a pool: charged before it grows, and refunded all at once.
 * To track a vector, give it the tracker's `growth_hook`. One thread at a time uses a tracker. */
#pragma once

#include "base/vec.h"
#include "memory/pool.h"

typedef struct {
    sf_growth_hook growth_hook;
    sf_pool *pool; /* NULL counts nothing */
    sf_account account;
    bool is_optional;       /* for now its owner can wait: see sf_pool_charge_optional */
    uint64_t used, charged; /* more is charged after sf_tracker_reserve */
    sf_error refusal;       /* the last, until sf_tracker_explain has given it out */
} sf_tracker;

sf_tracker sf_tracker_of(sf_pool *pool, sf_account account);

/* These two accept a NULL tracker, and then count nothing. */
sf_result sf_tracker_add(sf_tracker *tracker, uint64_t bytes, sf_error *error);
void sf_tracker_remove(sf_tracker *tracker, uint64_t bytes);

/* Charges in advance, so that the owner can grow to `total` bytes. */
bool sf_tracker_reserve(sf_tracker *tracker, uint64_t total);

/* Hands over `bytes` that are in use. Both trackers have one pool and account. */
void sf_tracker_move(sf_tracker *from, sf_tracker *to, uint64_t bytes);

/* Refunds what is not in use, but for enough to grow to `total`. */
void sf_tracker_trim(sf_tracker *tracker, uint64_t total);

/* Once the memory is freed: refunds all. The tracker can be used again. */
void sf_tracker_clear(sf_tracker *tracker);

/* Code that grows an array knows only that memory ran out. If the cause was this tracker's refusal,
 * the refusal replaces that error. Returns the result. */
sf_result sf_tracker_explain(sf_tracker *tracker, sf_result result, sf_error *error);
