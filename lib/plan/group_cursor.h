/* A cursor whose batches are whole groups of records, such as page views. */
#pragma once

#include "plan/cursor.h"

/* Wraps and takes over `*cursor`, whose rows are group numbers, and expands each row into the
 * group's records. The groups are borrowed, in CSR form: group g is members[starts[g]] to
 * members[starts[g + 1] - 1]. Whatever the result, the caller frees `*cursor`. */
sf_result sf_group_cursor_wrap(const sf_blocks *blocks, const uint32_t *starts,
                               const uint32_t *members, sf_cursor **cursor, sf_error *error);
