/* Negatives and seen items, as selectors. A draw is SplitMix64 of the seed, the epoch, the record
 * and the draw's number, and if that is rejected, of its last bits: a stored format. */
#pragma once

#include "pack/columns.h"
#include "pack/item_index.h"

#define SF_NO_ARRAY UINT32_MAX

typedef struct {
    const sf_item_index *index;
    uint64_t seed;
    uint32_t host;
    uint32_t count;     /* for each row, or for each value of: */
    uint32_t positions; /* this array, unless it is SF_NO_ARRAY */
    bool is_fixed;      /* the same in every epoch */
    bool is_shared;     /* the rows are the draws, and the step's position stands for the record */
} sf_negatives_spec;

/* The numbers of the arrays that are made. A user who has seen everything gets 0, SF_NO_TOKEN and
 * 0. */
typedef struct {
    uint32_t values, keys, log_q;
} sf_negative_arrays;

sf_result sf_columns_add_negatives(sf_columns *columns, sf_negatives_spec spec,
                                   sf_negative_arrays *arrays, sf_error *error);

/* The chance of each value of the array `values`, with nothing excluded. */
sf_result sf_columns_add_log_q(sf_columns *columns, const sf_item_index *index, uint32_t values,
                               uint32_t *log_q, sf_error *error);

/* What each record's user has seen. The index has no sampler. */
sf_result sf_columns_add_seen(sf_columns *columns, const sf_item_index *index, uint32_t *values,
                              sf_error *error);
