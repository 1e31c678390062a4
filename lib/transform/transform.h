/* Transforms, which make a slot's value of a file's cell. Hashes are stored formats: users keep
 * what is trained on them. */
#pragma once

#include "schema/schema.h"
#include "simd/simd.h"

#define SF_MAX_HASH_PREFIX 64

typedef enum {
    SF_TOKENS,
    SF_SIGNED,
    SF_UNSIGNED,
    SF_REALS,
} sf_cell_type;

typedef union {
    sf_token token;
    uint64_t whole;
    double real;
} sf_cell;

/* Some cells of one type, with SF_VECTOR_SLACK more that may be written. */
typedef struct {
    sf_cell_type type;
    sf_cell *at;
    size_t count;
    const char *text;    /* that tokens count from */
    const bool *gaps;    /* by cell, or NULL; among tokens a gap is an empty token instead */
    unsigned exact_bits; /* an id written as a float was rounded unless it fits these */
} sf_cells;

static inline bool sf_cell_is_gap(const sf_cells *cells, size_t nth)
{
    if (cells->type == SF_TOKENS)
        return cells->at[nth].token.after - cells->at[nth].token.before == 1;
    return cells->gaps && cells->gaps[nth];
}

typedef enum {
    SF_DECIMAL,
    SF_HEX,
    SF_UNPARSED, /* for a hash */
    SF_TOKEN,    /* its key; see tokens.h */
    SF_FLOAT,    /* with no steps, so it is rounded once */
    SF_DOUBLE,
} sf_notation;

typedef enum {
    SF_NO_HASH,
    SF_XXH32,
    SF_XXH64,
    SF_XXH3,
    SF_FARMHASH, /* with no seed or prefix */
} sf_hash;

typedef union sf_value {
    uint64_t id;
    float real;
} sf_value;

typedef struct {
    sf_notation notation;

    /* For ids, in this order. A number is hashed as its decimal digits. */
    sf_hash hash;
    uint64_t seed;
    uint32_t prefix_bytes;
    char prefix[SF_MAX_HASH_PREFIX];
    uint64_t modulo; /* 0 for none */
    uint64_t max_id;
    bool keeps_text; /* of SF_TOKEN, in the block's appendix */

    /* For SF_DOUBLE, in this order. */
    double offset, times, over, least, most;
    bool log;
    const double *boundaries; /* rising */
    size_t boundary_count;
    bool is_wide; /* the value is an id that has the double's bits, for a later step */
    bool decimal_comma;

    sf_value fill; /* stands for a missing cell */
} sf_transform;

/* Why a cell gives no value. */
typedef enum {
    SF_CELL_OK,
    SF_NOT_AN_ID,
    SF_NOT_HEX,
    SF_TOO_WIDE,
    SF_ROUNDED,
    SF_ABOVE_MAX_ID,
    SF_NOT_A_NUMBER,
    SF_NOT_FINITE,
    SF_MADE_NOT_FINITE,
} sf_cell_error;

/* Defines the value of a cell that is not empty. `slot` gives its kind. */
sf_cell_error sf_transform_one(const sf_transform *transform, const sf_slot *slot,
                               const sf_cells *cells, size_t nth, sf_value *value);

/* The same for all of the cells at once, into ids or floats with SF_VECTOR_SLACK to spare. An empty
 * token gives the fill. May decline, and does if any cell is bad. Sets `*has_negative` if an id has
 * a minus sign. */
bool sf_transform_all(const sf_transform *transform, sf_cells cells, const sf_simd_ops *simd,
                      void *values, bool *has_negative);

/* Counts the boundaries at or below `real`, by branchless binary search. There is at least one. */
static inline size_t sf_bucket_of(const double *boundaries, size_t count, double real)
{
    const double *first = boundaries;
    for (size_t left = count; left > 1; left -= left / 2)
        first += first[left / 2] <= real ? left / 2 : 0;
    return (size_t)(first - boundaries) + (*first <= real);
}

/* The id of text that is not parsed. */
uint64_t sf_transform_hash(const sf_transform *transform, const char *text, size_t bytes);

/* A cell as text. A number is formatted into `digits`, a real as briefly as is exact. */
#define SF_DIGITS_BYTES 32
const char *sf_cell_text(const sf_cells *cells, size_t nth, char digits[SF_DIGITS_BYTES],
                         size_t *bytes);
