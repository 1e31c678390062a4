/* The columns that a pass in memory or on disk gathers for a reader: histories, negatives and seen
 * items. */
#pragma once

#include "daemon/kind/pass_features.h"

/* Adds those, and all that pass_add_slots does, once the source's selectors have settled the rows.
 */
sf_result feature_columns_add(pass_features *features, pass *base, const reader_params *params,
                              const reader_rows *rows, reader_source *source, sf_error *error);
