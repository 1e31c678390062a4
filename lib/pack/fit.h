/* Fitted transforms at batch time. The batch's records are made anew, in a block of their own. */
#pragma once

#include "feature/apply.h"
#include "pack/columns.h"

/* Adds the selector that applies a fit, for records that are kept as they were parsed. */
sf_result sf_columns_add_fit(sf_columns *columns, const sf_schema *schema,
                             const sf_fit_applier *applier, sf_error *error);
