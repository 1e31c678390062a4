/* What each user has seen: the distinct values of one slot, in the records of some splits, as a
 * CSR.
 *
 * With a sampler, it serves to draw from the other items, exactly and with no rejection, however
 * much a user has seen. A point is drawn in the weight that is left; a binary search finds how many
 * seen items lie before it; and it is moved past their weight. */
#pragma once

#include "block/arrays.h"
#include "feature/item_sampler.h"

/* The records of some splits. */
typedef struct {
    const sf_blocks *blocks;
    const uint8_t *labels; /* by record; NULL takes all */
    uint64_t splits;       /* a bit for each */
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
    sf_region users;  /* uint32 by record; 0 is no user, who has seen nothing */
    sf_region starts; /* uint64 by user, and one more */
    /* By entry. Without a sampler, the values, rising. With one, `items` rise, and each of these is
     * the weight of the unseen items before that item. */
    sf_region values, items;
} sf_seen;

/* `sampler` may be NULL. Free it even on failure. */
sf_result sf_seen_build(sf_seen *seen, sf_record_set set, sf_user_field by, uint32_t field,
                        const sf_item_sampler *sampler, sf_pool *pool, sf_error *error);
void sf_seen_free(sf_seen *seen);

typedef struct {
    const uint64_t *values;
    const uint32_t *items;
    size_t count;
} sf_seen_list;

static inline sf_seen_list sf_seen_by(const sf_seen *seen, uint32_t user)
{
    const uint64_t *start = (const uint64_t *)seen->starts.at + user;
    return (sf_seen_list){(const uint64_t *)seen->values.at + *start,
                          seen->items.at ? (const uint32_t *)seen->items.at + *start : NULL,
                          start[1] - *start};
}

/* The weight of a list's first `count` items. */
static inline uint64_t sf_seen_weight(sf_seen_list list, const sf_item_sampler *sampler,
                                      size_t count)
{
    return count
               ? sf_item_sampler_items(sampler)[list.items[count - 1]].end - list.values[count - 1]
               : 0;
}

/* From a point in the unseen weight to one in the whole. */
static inline uint64_t sf_seen_skip(sf_seen_list list, const sf_item_sampler *sampler,
                                    uint64_t point)
{
    const uint64_t *first = list.values;
    for (size_t left = list.count; left > 1; left -= left / 2)
        first += first[left / 2] <= point ? left / 2 : 0;
    size_t before = list.count ? (size_t)(first - list.values) + (*first <= point) : 0;
    return point + sf_seen_weight(list, sampler, before);
}
