/* A side table: a dataset's records by column, which joins look up by key. After the last record
 * comes one more row, which a miss gets. Once it is built, threads may share it. */
#pragma once

#include "block/arrays.h"
#include "feature/key_table.h"

/* The rows of one field's keys. An empty one is {.pool = pool}. */
typedef sf_key_table sf_side_index;

/* Fails with SF_DATA, and the two rows, if a key comes twice; or if a row has not one key. `keys`
 * includes the row for a miss. `repeated` has the same row twice in the second case. */
sf_result sf_side_index_build(sf_side_index *index, const sf_array *keys, uint64_t repeated[2],
                              sf_error *error);

/* Gives each key's row, in the keys' shape. False if memory ran out. */
bool sf_side_index_find(const sf_side_index *index, const sf_array *keys, sf_array *rows,
                        uint64_t *misses);

/* The slot that a side's slot becomes when it is joined on `on`, but for its name and field. It is
 * dense if both are, and else a list of all that the keys give. */
sf_slot sf_joined_slot(const sf_slot *on, const sf_slot *side);
