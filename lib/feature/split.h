/* Splits: named parts of a dataset. Each record has a label, which is the number of the first split
 * that takes it. Who a fraction takes is a stored format. */
#pragma once

#include "block/arrays.h"
#include "transform/condition.h"

#define SF_MAX_SPLITS 64
#define SF_NO_SLOT UINT32_MAX

enum {
    SF_CANDIDATE = 0x7E, /* for a split that takes each group's last records */
    SF_NO_SPLIT = 0x7F,
};

typedef struct {
    const char *name;
    sf_conditions where;
    uint32_t by; /* a slot's place in the schema, or SF_NO_SLOT */

    /* It takes the records whose hash, of `by` or else of their index, is below `threshold`. */
    bool has_fraction;
    uint64_t threshold, seed;

    uint64_t last;    /* of each value of `by`; 0 for all */
    sf_operand order; /* its slot may be SF_NO_SLOT */
} sf_split;

typedef struct {
    const sf_schema *schema;
    const sf_split *at;
    size_t count;
} sf_splits;

/* Marks the fields that the conditions, or a split, read. */
void sf_conditions_want(sf_conditions conditions, const sf_schema *schema, bool *wanted);
void sf_split_want(const sf_splits *splits, size_t nth, bool *wanted);

/* Clears `holds` for each row that fails. */
void sf_conditions_test(sf_conditions conditions, const sf_schema *schema, const sf_arrays *arrays,
                        uint8_t *holds);

/* Gives the rows that have SF_NO_SPLIT, and that the nth split takes, its number; or, if it has a
 * `last`, SF_CANDIDATE. `first` is the first row's index in the dataset. */
void sf_split_label(const sf_splits *splits, size_t nth, const sf_arrays *arrays, uint64_t first,
                    uint8_t *labels);

/* Drops the rows that are not in the nth split. For splits that need no `last` and no index. */
void sf_split_keep(const sf_splits *splits, size_t nth, sf_arrays *arrays);

/* A row's first value, or SF_NO_TOKEN. */
static inline uint64_t sf_array_key(const sf_array *array, size_t row)
{
    sf_span span = sf_array_row(array, row);
    return span.length ? *(const uint64_t *)span.at : SF_NO_TOKEN;
}
