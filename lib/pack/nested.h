/* Columns whose rows are not the batch's: one for each group, or for each shared negative. They are
 * a batch of their own, with its own selectors and writers, which is laid out within the other. */
#pragma once

#include "pack/columns.h"

/* Takes over `inner`, even on failure. It has `rows` rows that are no records or, with 0, each
 * group's first record. Its spanning columns are renamed from "@ids" to "@PREFIX_ids". */
sf_result sf_columns_add_nested(sf_columns *columns, sf_columns *inner, uint32_t rows,
                                const char *prefix, sf_error *error);
