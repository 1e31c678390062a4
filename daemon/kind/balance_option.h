/* A reader's option `balance`. */
#pragma once

#include "daemon/kind/pass_features.h"

/* The source's plan selects whole steps, and its rows are records by now. */
sf_result balance_option_add(const pass_features *features, const pass *base,
                             const reader_params *params, const reader_rows *rows,
                             reader_source *source, sf_error *error);
