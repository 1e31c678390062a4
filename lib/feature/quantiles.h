/* Quantiles in bounded memory, whatever the order in which the values come. It is a histogram of
 * the values' ordered keys, less as few low bits as leave SF_QUANTILE_BINS distinct ones. That
 * depends only on the set of values, and is exact if there are no more than that. */
#pragma once

#include "feature/key_table.h"

#define SF_QUANTILE_BINS 65536

/* An empty one is {.bins.pool = pool}. Free its bins. */
typedef struct {
    sf_key_table bins;
    unsigned dropped_bits;
} sf_quantiles;

/* Takes keys from sf_key_of_real, and changes them. */
sf_result sf_quantiles_add(sf_quantiles *quantiles, uint64_t *keys, size_t count, sf_error *error);

/* The `parts` - 1 boundaries: the values whose ranks from 0 are 1/parts, 2/parts and so on of the
 * count, rounded down. With no values they are infinite. It uses the histogram up. */
void sf_quantiles_finish(sf_quantiles *quantiles, size_t parts, double *boundaries);
