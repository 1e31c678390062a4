/* The distribution of some numbers, in bounded memory: feature/quantiles.h's histogram, sorted at
 * the end, with the exact extremes and moments. */
#pragma once

#include "base/vec.h"
#include "feature/quantiles.h"

/* An empty one is {.histogram.bins.pool = pool}. */
typedef struct {
    sf_quantiles histogram;
    SF_VEC(sf_key_entry) sorted; /* keys of reals, with their counts */
    uint64_t count;
    double least, most;
    double origin, sum, squares; /* about the first number, so that little cancels */
} distribution;

/* The number is finite. */
sf_result distribution_add(distribution *self, double number, uint64_t count, sf_error *error);

/* Moves what was added to `sorted`, which the functions below read. More may be added afterwards.
 */
sf_result distribution_sort(distribution *self, sf_error *error);

/* The number whose rank from 0 is that share of the count, rounded down. */
double distribution_percentile(const distribution *self, unsigned percent);

/* The nth of `sorted`. */
double distribution_at(const distribution *self, size_t nth);

double distribution_mean(const distribution *self);
double distribution_deviation(const distribution *self);

void distribution_free(distribution *self);
