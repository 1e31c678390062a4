/* Lists as dense columns of one length, with masks. The slots' writer pads as it fills. */
#pragma once

#include "pack/columns.h"

/* Before sf_columns_add_slots: makes the list of that name, whether gathered or the schema's,
 * `length` places long, and offers NAME.mask. */
sf_result sf_columns_pad(sf_columns *columns, const sf_schema *schema, const char *name,
                         uint32_t length, sf_pad_side side, sf_error *error);

/* Writes such a slot, or its mask. */
sf_result sf_padded_fill(const sf_array *array, const sf_slot *slot, const sf_column *column,
                         char *data, sf_error *error);
