/* The selector behind a reader's `shuffle_slots`, for measuring the importance of features: it
 * replaces some id slots of each row with those of another record. */
#pragma once

#include "pack/columns.h"

/* A row's source record is one of a random sample of `candidates` records of `blocks`. It depends
 * only on the seed and the row's own record, and not on the epoch, the rank or the batch. */
sf_result sf_columns_add_slot_shuffle(sf_columns *columns, const sf_blocks *blocks,
                                      const sf_schema *schema, char *const *names,
                                      size_t name_count, uint64_t candidates, uint64_t seed,
                                      sf_error *error);
