/* One call of sf_convert, for the files that share its work. */
#pragma once

#include "transform/convert.h"

typedef struct {
    sf_converter *converter;
    sf_cell_batch *batch;
    const sf_slot *slot;
    const sf_slot_mapping *slot_mapping;
    const sf_binding *binding;
    const sf_transform *transforms; /* the binding's */
    sf_cells cells;
    uint32_t *counts;
    uint32_t least;    /* the fewest cells that a row takes */
    bool has_gaps;     /* within lists */
    sf_time_unit unit; /* of the cells */
} conversion;

static inline bool add_value_stats(const conversion *self, size_t row, sf_value_stats value_stats)
{
    sf_row_value_stats added = {
        .row = (uint32_t)row, .field = self->slot->field, .value_stats = value_stats};
    return sf_vec_push(&self->converter->value_stats, added);
}

static inline sf_line token_text(const sf_cells *cells, sf_token token)
{
    return (sf_line){cells->text + token.before + 1, cells->text + token.after};
}

/* Copies the cells so that they may be changed: other slots may read the batch's. */
static inline bool copy_cells(conversion *self)
{
    sf_converter *converter = self->converter;
    if (self->cells.at == converter->items.at)
        return true;
    converter->items.count = 0;
    if (!sf_vec_reserve(&converter->items, self->cells.count + SF_VECTOR_SLACK))
        return false;
    self->cells.at =
        memcpy(converter->items.at, self->cells.at, self->cells.count * sizeof(sf_cell));
    return true;
}

/* How a message should end if the cell is a usual word for a missing value; else "". */
const char *sf_null_advice(const char *cell);

/* The steps that leave a cell for each value. Each gives false if memory ran out. */

/* convert_lists.c */
bool sf_split_into_items(conversion *self);
bool sf_split_into_pairs(conversion *self);
void sf_reject_numbers_as_pairs(const conversion *self);
bool sf_count_filled_gaps(const conversion *self);
bool sf_drop_gaps(conversion *self);

/* convert_times.c */
bool sf_parse_times(conversion *self);
bool sf_convert_times(conversion *self);
