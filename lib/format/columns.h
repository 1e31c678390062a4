/* The usual ways for a format to implement resolve_column. */
#pragma once

#include "format/format.h"

/* For rows that start with bare values, the prefixes first, and go on with named ones. */
sf_result sf_resolve_named_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                  uint32_t *column, sf_error *error);

/* For a table whose columns all have both names and numbers. A bare run means numbers. */
sf_result sf_resolve_table_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                  uint32_t *column, sf_error *error);

/* Whether it is a prefix without "from", which comes first in a row that has no name for it. */
static inline bool sf_column_ref_is_bare_prefix(sf_column_ref ref)
{
    return ref.is_implicit && ref.slot->kind == SF_TEXT;
}

/* Reads a name of up to seven digits as a number. */
bool sf_column_name_is_number(const char *name, uint32_t *number);
