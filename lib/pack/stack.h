/* Several slots of the records side by side in one dense column, as DLRM-like models take them. */
#pragma once

#include "pack/columns.h"

/* Before sf_columns_add_slots, which then leaves these slots out unless they are named. `model` has
 * the column's name, kind and width: the sum of theirs, where that of a list is 1. */
sf_result sf_columns_add_stack(sf_columns *columns, const sf_schema *schema, const sf_slot *model,
                               const sf_slot *const *slots, size_t count, bool int32_ids,
                               sf_error *error);
