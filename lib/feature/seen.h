/* What each user has seen: the distinct values of one slot, in the records of some splits, as a
 * CSR.
 *
 * With a sampler, it serves to draw from the other items, exactly and with no rejection, however
 * much a user has seen. A point is drawn in the weight that is left; a guide table and a short
 * binary search find how many seen items lie before it; and it is moved past their weight. */
#pragma once

#include "block/arrays.h"
#include "feature/item_sampler.h"
#include "runtime/phases.h"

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

/* A seen item's place in the sampler's weights. */
typedef struct {
    uint64_t unseen_before, seen_through;
} sf_seen_item;

/* All zeros is empty. */
typedef struct {
    sf_region users;  /* uint32 by record; 0 is no user, who has seen nothing */
    sf_region starts; /* uint64 by user, and one more */
    /* By entry: without a sampler the values, rising; with one, the other two. */
    sf_region values;
    sf_region items;
    sf_region
        guide; /* uint32: for a list's kth of n, its items before k / n of the unseen weight */
} sf_seen;

/* `sampler` may be NULL. Free it even on failure. */
sf_result sf_seen_build(sf_seen *seen, sf_record_set set, sf_user_field by, uint32_t field,
                        const sf_item_sampler *sampler, sf_pool *pool, sf_error *error);
void sf_seen_free(sf_seen *seen);

static inline sf_slice sf_seen_by(const sf_seen *seen, uint32_t user)
{
    const uint64_t *start = (const uint64_t *)seen->starts.at + user;
    return (sf_slice){start[0], start[1]};
}

/* The weight of a list's first `count` items. */
static inline uint64_t sf_seen_weight(const sf_seen_item *list, size_t count)
{
    return count ? list[count - 1].seen_through : 0;
}

/* From a point in the unseen weight to one in the whole. From `least` to `most` of the list's items
 * lie before it. */
static inline uint64_t sf_seen_skip(const sf_seen_item *list, size_t least, size_t most,
                                    uint64_t point)
{
    while (least < most) {
        size_t middle = (least + most) / 2;
        bool is_before = list[middle].unseen_before <= point;
        least = is_before ? middle + 1 : least;
        most = is_before ? most : middle;
    }
    return point + sf_seen_weight(list, least);
}
