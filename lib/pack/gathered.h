/* From a task's records to its arrays, and from those to columns; see pack/columns.h. */
#pragma once

#include "pack/columns.h"

/* Adds a selector that reads a field of the records into a new array. */
sf_result sf_columns_add_field_array(sf_columns *columns, uint32_t field, uint32_t *array,
                                     sf_error *error);

/* Writes an array as the column that has been laid out for it. */
sf_result sf_gathered_fill(const sf_array *array, const sf_column *column, char *data,
                           sf_error *error);

/* A row of any array. A view's rows lie anywhere, so this also fetches a later one. */
SF_ALWAYS_INLINE sf_span sf_gathered_row(const sf_array *array, size_t row)
{
    const size_t distance = 12, most_bytes = 512;
    if (!array->is_view)
        return sf_array_row(array, row);
    const char *const *rows = (const char *const *)array->values.at;
    const uint32_t *offsets = array->offsets.at;
    size_t later = sf_min(row + distance, array->rows - 1);
    size_t bytes = (size_t)(offsets[later + 1] - offsets[later]) * array->value_bytes;
    for (size_t at = 0; at < sf_min(bytes, most_bytes) + SF_CACHE_LINE - 1; at += SF_CACHE_LINE)
        __builtin_prefetch(rows[later] + at);
    return (sf_span){rows[row], offsets[row + 1] - offsets[row], array->value_bytes};
}

/* Writes values in a column's type. Returns the OR of those that it wrote as int32. */
SF_ALWAYS_INLINE uint64_t sf_gathered_write(sf_span from, uint32_t type, char *restrict to)
{
    const uint32_t *restrict narrow = (const uint32_t *)from.at;
    const uint64_t *restrict wide = (const uint64_t *)from.at;
    uint64_t bits = 0;
    if (type == SF_INT64 && from.value_bytes == sizeof *narrow)
        for (size_t i = 0; i < from.length; i++)
            ((uint64_t *)to)[i] = narrow[i];
    else if (type == SF_INT32 && from.value_bytes == sizeof *narrow)
        for (size_t i = 0; i < from.length; i++)
            bits |= ((uint32_t *)to)[i] = narrow[i];
    else if (type == SF_INT32)
        for (size_t i = 0; i < from.length; i++) {
            bits |= wide[i];
            ((uint32_t *)to)[i] = (uint32_t)wide[i];
        }
    else
        memcpy(to, from.at, (size_t)from.length * from.value_bytes);
    return bits;
}

/* `bits` is the OR of the ids that were narrowed. */
sf_result sf_gathered_check_narrow(const sf_column *column, uint64_t bits, sf_error *error);
