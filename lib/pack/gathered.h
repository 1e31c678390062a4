/* From a task's records to its arrays, and from those to columns; see pack/columns.h. */
#pragma once

#include "pack/columns.h"

/* Adds a selector that reads a field of the records into a new array. */
sf_result sf_columns_add_field_array(sf_columns *columns, uint32_t field, uint32_t *array,
                                     sf_error *error);

/* Writes an array as the column that has been laid out for it. */
sf_result sf_gathered_fill(const sf_array *array, const sf_column *column, char *data,
                           sf_error *error);

/* `bits` is the OR of the ids that were narrowed. */
sf_result sf_gathered_check_narrow(const sf_column *column, uint64_t bits, sf_error *error);
