/* An epoch's order over records that are not all in memory: CorgiPile's block shuffle, with
 * stratified draws. It is a stored format, since a checkpoint is a position in it.
 *
 * The records are rotated by a random amount and cut into *slices*, runs that are read whole. With
 * m *windows* in the epoch, each m slices in a row are a stratum, and a permutation of its own
 * deals them out, one to each window. So a window has its share of every part of the files, however
 * those are sorted. What is left after the last full stratum is divided evenly. A window's records
 * are then permuted among themselves.
 *
 * *Parts*, such as days, follow each other in order, and each is shuffled like that by itself. */
#pragma once

#include "plan/order.h"
#include "runtime/phases.h"

/* The numbers that an order depends on, besides its records, seed and epoch. */
typedef struct {
    uint64_t window; /* records, at most */
    uint64_t slice;  /* likewise; it is made smaller for a window to have: */
    uint64_t least_slices;
} sf_slicing;

typedef struct {
    uint64_t first, first_window; /* the part's first record and window */
} sf_order_part;

typedef struct {
    sf_slicing slicing;
    bool shuffle;
    uint64_t seed;
    sf_order_part *parts; /* and one past the last */
    size_t part_count;
} sf_slice_order;

/* Over the records `start` to `stop` - 1, of which there is at least one. A new part begins at each
 * of the rising `cuts`. False if memory ran out; free `parts` afterwards. */
bool sf_slice_order_cut(sf_slice_order *order, sf_slice records, const uint64_t *cuts,
                        size_t cut_count);

static inline uint64_t sf_slice_order_windows(const sf_slice_order *order)
{
    return order->parts[order->part_count].first_window;
}

/* The window that has a position. */
uint64_t sf_slice_order_find(const sf_slice_order *order, uint64_t position);

/* One window of one epoch. */
typedef struct {
    uint64_t position; /* of its first record in the epoch */
    sf_order order;    /* from 0: a place among the records of its slices, end to end */
    uint64_t slice;    /* records */
    uint64_t slices;

    sf_slice part;
    uint64_t nth, windows; /* in its part */
    uint64_t key, rotation;
} sf_window_plan;

sf_window_plan sf_slice_order_window(const sf_slice_order *order, uint64_t epoch, uint64_t window);

/* A slice is the records of two ranges, since it may wrap around; either may be empty. */
void sf_window_plan_slice(const sf_window_plan *plan, uint64_t nth, sf_slice ranges[2]);

/* The variance of a batch's mean over a true shuffle's, if all records of a slice are alike and
 * slices are independent: the design effect of cluster sampling. It is the worst of the parts. */
double sf_slice_order_variance_ratio(const sf_slice_order *order, uint64_t batch_size);
