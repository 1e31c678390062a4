/* Cursors over a pass that are made of another. Whatever the result, `*cursor` is the one to free.
 */
#pragma once

#include "pass/grouping.h"
#include "plan/cursor.h"

/* The inner one's rows are numbers of groups. Each becomes all of its members. */
sf_result sf_group_cursor(const sf_blocks *blocks, const sf_groups *groups, sf_cursor **cursor,
                          sf_error *error);

/* Gives the named id slots of each row to a donor, from a sample of `candidates` records. */
sf_result sf_slot_shuffle_cursor(const sf_blocks *blocks, const sf_schema *schema,
                                 char *const *slots, size_t slot_count, uint64_t candidates,
                                 uint64_t seed, sf_cursor **cursor, sf_error *error);
