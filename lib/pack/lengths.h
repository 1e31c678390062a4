/* Sums and transposes the lengths that records store, to have them by field and not by record. */
#pragma once

#include "block/block.h"

#define SF_TILE_ROWS 512
/* Padded, or the fields' rows would fall in the same cache sets. */
#define SF_TILE_PITCH (SF_TILE_ROWS + SF_CACHE_LINE)

/* Adds each record's stored lengths to totals[layout->varying]. */
void sf_sum_lengths(const sf_block *layout, const char *const *records, uint32_t count,
                    uint64_t *totals);

/* 1 if all lengths of these fields fit in a byte, else 4. */
uint32_t sf_matrix_length_bytes(const sf_block *layout, uint32_t fields);

/* Fills matrix[fields][SF_TILE_PITCH], in items of that size, for at most a tile of records. */
void sf_transpose_lengths(const sf_block *layout, uint32_t fields, const char *const *records,
                          size_t count, char *matrix);
