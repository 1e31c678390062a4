/* What one split's records hold in a slot, or in one column of a narrow dense slot of numbers. */
#pragma once

#include "daemon/cmd/ctl/fits.h"
#include "daemon/cmd/ctl/profile/distribution.h"
#include "daemon/cmd/ctl/profile/frequencies.h"

typedef enum {
    OF_IDS,
    OF_HASHES,
    OF_TOKENS,
    OF_NUMBERS,
    OF_BUCKETS,
    OF_QUANTILES, /* buckets whose boundaries were fitted */
    OF_TEXT,
} column_kind;

/* What the transforms did at one place of a dense slot, or all along a list. */
typedef struct {
    bool has_default;
    uint64_t fill;     /* an id, or a float's bits */
    uint64_t defaults; /* values that equal it, which are held back from the counts */
    float least, most; /* as served; NaN for no bound */
    double mean, deviation;
} column_place;

typedef struct {
    char name[SF_MAX_NAME + 16];
    const json_t *slot;
    size_t source; /* in a batch */
    column_kind kind;
    slot_fit fitted;
    bool is_float, is_list, is_standardized, is_clipped;
    uint64_t first, stride; /* which of the slot's values are this column's */
    column_place *places;   /* they repeat */
    size_t place_count;

    uint64_t values, empty, full, unknown, at_bounds, non_finite;
    uint64_t max_length;
    frequencies counts;
    distribution numbers, lengths;

    /* Only the counts of the load can settle these. */
    uint64_t missing, cut;
    bool is_missing_known, is_cut_known;
} column_profile;

/* An id just below 2^64 is a negative number that wrapped, and hardly ever a hash. */
static inline bool id_is_negative(uint64_t id)
{
    return id >= -(1ULL << 48);
}

/* How many columns a slot is profiled as. */
size_t slot_column_count(const json_t *slot);

/* Borrows the description. Free the column even on failure. */
sf_result column_open(column_profile *self, const json_t *slot, size_t nth, slot_fit fitted,
                      sf_pool *pool, sf_error *error);
void column_free(column_profile *self);

sf_result column_add(column_profile *self, const sf_batch *batch, sf_error *error);

/* Frees most of the memory that counting took. */
sf_result column_sort(column_profile *self, sf_error *error);

/* The values that equal the default and are still held back. */
uint64_t column_defaults(const column_profile *self);

/* Counts that many of those as values. */
sf_result column_count_defaults(column_profile *self, uint64_t count, sf_error *error);

/* Whether the default is no value in the files' terms: padding, or a standardized number. */
bool column_default_is_apart(const column_profile *self);

/* How far a number may be from the file's, after rounding to float32. */
double column_tolerance(const column_profile *self, double number);
