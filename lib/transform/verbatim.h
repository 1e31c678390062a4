/* Numbers that are a slot's values already, as in a table that was prepared for training, are
 * checked where they lie, and neither converted nor copied. Whatever fails a check is left to
 * sf_convert, which counts it or words the error. */
#pragma once

#include "base/number.h"
#include "transform/convert.h"

SF_ALWAYS_INLINE const void *sf_verbatim_floats(const sf_cell_batch_column *column, size_t rows)
{
    uint32_t exponents = 0;
    for (size_t row = 0; row < rows; row++)
        exponents |= sf_sign_unless_finite(column->float_bits[row]);
    return exponents <= INT32_MAX ? column->float_bits : NULL;
}

/* A negative id is counted, and as a token needs its text. */
SF_ALWAYS_INLINE const void *sf_verbatim_ids(const sf_cell_batch_column *column, size_t rows)
{
    const sf_cell *cells = sf_column_cells(column);
    uint64_t signs = 0;
    for (size_t row = 0; row < rows; row++)
        signs |= cells[row].whole;
    return signs <= INT64_MAX || column->type == SF_UNSIGNED ? cells : NULL;
}

/* As sf_convert, but false if it declines. */
SF_ALWAYS_INLINE bool sf_take_verbatim(const sf_cell_batch *batch, const sf_slot *slot,
                                       const sf_slot_mapping *slot_mapping,
                                       const sf_binding *binding, sf_converted *out)
{
    if (!batch->columns)
        return false;
    const sf_cell_batch_column *column = &batch->columns[binding->input_column];
    const sf_transform *transform = &batch->mapping->transforms.at[binding->transform];
    if (column->shape != SF_FULL_SCALARS || column->unit || slot_mapping->pair)
        return false;
    bool keeps_ids = (transform->notation == SF_DECIMAL || transform->notation == SF_TOKEN) &&
                     !transform->hash && !transform->modulo && transform->max_id == UINT64_MAX;
    if (slot->kind == SF_FLOATS && transform->notation == SF_FLOAT && column->float_bits)
        out->borrowed = sf_verbatim_floats(column, batch->rows);
    else if (slot->kind == SF_IDS && keeps_ids &&
             (column->type == SF_SIGNED || column->type == SF_UNSIGNED))
        out->borrowed = sf_verbatim_ids(column, batch->rows);
    else
        return false;
    out->least = 1;
    out->is_full = true;
    sf_rows_fill(out->counts, 1);
    return out->borrowed;
}
