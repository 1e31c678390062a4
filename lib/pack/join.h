/* Joins, as selectors: one finds each key's row in a side table, and others gather its fields. */
#pragma once

#include <stdatomic.h>

#include "feature/side_table.h"
#include "pack/columns.h"

typedef struct {
    _Atomic uint64_t lookups, misses;
} sf_join_counts;

/* Makes the array `*rows` of the array `keys`. The index and the counts are borrowed. */
sf_result sf_columns_add_lookup(sf_columns *columns, const sf_side_index *index, uint32_t keys,
                                sf_join_counts *counts, uint32_t *rows, sf_error *error);

/* Makes the array `*values`, and unless it is NULL `*lengths`, as sf_array_take does. */
sf_result sf_columns_add_take(sf_columns *columns, const sf_array *from, uint32_t rows,
                              uint32_t *values, uint32_t *lengths, sf_error *error);

/* Makes the array `*matches`, which has 1 for each of a lookup's `rows`, or 0 for a miss. */
sf_result sf_columns_add_matches(sf_columns *columns, const sf_side_index *index, uint32_t rows,
                                 uint32_t *matches, sf_error *error);
