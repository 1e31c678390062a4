/* A tile is a few records, given by column. The builder takes them faster so than by record: it
 * finds the largest ids with vectors, and can write values straight in a block's layout. */
#pragma once

#include "block/reservation.h"

#define SF_TILE_SLACK 128 /* bytes that may be read past a column's end */

/* A field has any number of columns, whose values it joins. Columns come in field order. */
typedef struct {
    size_t rows;
    size_t count[SF_KINDS];
    bool are_single[SF_KINDS]; /* each of the kind's columns has one value for each row */

    /* By column. */
    SF_VEC(const char *) values;     /* row after row; ids take 64 bits */
    SF_VEC(const uint32_t *) counts; /* by row, or NULL if each has one */
    SF_VEC(uint32_t) fields;
} sf_tile;

/* All zeros is an empty tile. */
void sf_tile_free(sf_tile *tile);

/* Drops the columns, and makes room for the `most` that will be added. False if memory ran out. */
static inline bool sf_tile_start(sf_tile *self, size_t rows, size_t most)
{
    self->rows = rows;
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        self->count[kind] = 0;
        self->are_single[kind] = true;
    }
    return sf_vec_reserve(&self->values, most) && sf_vec_reserve(&self->counts, most) &&
           sf_vec_reserve(&self->fields, most);
}

static inline size_t sf_tile_columns(const sf_tile *self)
{
    return self->count[SF_IDS] + self->count[SF_FLOATS] + self->count[SF_TEXT];
}

static inline void sf_tile_add(sf_tile *self, sf_kind kind, uint32_t field, const char *values,
                               const uint32_t *counts)
{
    size_t column = sf_tile_columns(self);
    self->values.at[column] = values;
    self->counts.at[column] = counts;
    self->fields.at[column] = field;
    self->count[kind]++;
    self->are_single[kind] &= !counts;
}

/* Counts each kind's values, and raises `largest`, which is by field. True if all ids fit in 32
 * bits. */
bool sf_tile_survey(const sf_tile *tile, size_t sums[SF_KINDS], uint64_t *largest);

/* Writes the lengths and totals of the first `rows`. */
void sf_tile_write_lengths(const sf_tile *tile, size_t rows, size_t field_count,
                           const sf_reservation *reserved);

/* Writes all values, and so uses up the tile. */
void sf_tile_write_values(sf_tile *tile, const sf_reservation *reserved);
