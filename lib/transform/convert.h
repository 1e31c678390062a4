/* Converts one binding's cells, in all rows of a cell batch, to values. */
#pragma once

#include "transform/dictionaries.h"
#include "transform/tokens.h"

/* The counts for one row, which apply only if the row turns out to be good. */
typedef struct {
    uint32_t row, field;
    sf_value_stats value_stats;
} sf_row_value_stats;

/* Memory for a whole cell batch. All zeros is empty. */
typedef struct {
    sf_bytes values;
    SF_VEC(sf_row_value_stats) value_stats;
    sf_dictionaries dictionaries;   /* which outlast it, */
    sf_recent_tokens recent_tokens; /* as these do */

    /* Scratch. */
    SF_VEC(sf_cell) items;
    SF_VEC(bool) gaps;      /* by item, once they are numbers */
    SF_VEC(size_t) escaped; /* the items that have escapes, rising */
    sf_bytes text;          /* of all the items, if there are such */
} sf_converter;

void sf_converter_free(sf_converter *converter);

typedef struct {
    size_t at;            /* in the converter's values, */
    const void *borrowed; /* unless they lie here */
    uint32_t least;       /* 1 if a row without values still takes one there, holding the fill */
    bool is_full;         /* each count is known to be 1 */
    uint32_t counts[SF_CELL_BATCH_ROWS]; /* of ids, floats or bytes */
} sf_converted;

static inline const char *sf_converted_values(const sf_converter *converter,
                                              const sf_converted *converted)
{
    return converted->borrowed ? converted->borrowed : converter->values.at + converted->at;
}

/* Rejects the rows that have a bad cell, whose values are then arbitrary. False if memory ran out.
 */
bool sf_convert(sf_converter *converter, sf_cell_batch *batch, const sf_slot *slot,
                const sf_slot_mapping *slot_mapping, const sf_binding *binding, sf_converted *out);

/* "slot 'dense', from 'I3'" */
typedef struct {
    char text[SF_MAX_NAME + sizeof(sf_input_column_text) + 16];
} sf_binding_text;
sf_binding_text sf_binding_describe(const sf_cell_batch *batch, const sf_slot *slot,
                                    const sf_binding *binding);
