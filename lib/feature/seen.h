/* What each user has seen: the distinct values of one slot, in the records of some splits, as a
 * CSR. */
#pragma once

#include "block/arrays.h"
#include "block/list.h"
#include "feature/item_sampler.h"
#include "runtime/phases.h"

#define SF_ALL_SPLITS UINT64_MAX /* and records that are in none */

/* The records of some splits. */
typedef struct {
    sf_block_list blocks;
    uint64_t splits; /* a bit for each, or SF_ALL_SPLITS */
} sf_record_set;

/* Counts a field's values. */
sf_result sf_record_set_count(sf_record_set set, uint32_t field, sf_key_table *counts,
                              sf_error *error);

typedef struct {
    uint32_t field;
    bool has_vocabulary;
} sf_user_field;

/* All zeros is empty. */
typedef struct {
    sf_region users; /* uint32 by record; 0 is no user, who has seen nothing */
    size_t user_count;
    sf_region starts; /* uint64 by user, and one more */
    sf_region values; /* rising within a user */
} sf_seen;

/* With a `sampler`, the values are its items' numbers. Free it even on failure. */
sf_result sf_seen_build(sf_seen *seen, sf_record_set set, sf_user_field by, uint32_t field,
                        const sf_item_sampler *sampler, sf_pool *pool, sf_error *error);
void sf_seen_free(sf_seen *seen);

static inline sf_slice sf_seen_by(const sf_seen *seen, uint32_t user)
{
    const uint64_t *start = (const uint64_t *)seen->starts.at + user;
    return (sf_slice){start[0], start[1]};
}
