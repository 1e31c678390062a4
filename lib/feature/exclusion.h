/* What lets a draw leave out the items that a user has seen, in time that does not grow with them.
 *
 * Most users have a hash set of those items, and a draw that is in it is made again: rejection
 * sampling. That would be slow for one who has seen most of the weight. Such a user has a list
 * instead: a point is drawn in the weight that is left, and is moved past the seen weight that lies
 * before it. Which user has which is part of the draws' stored format. */
#pragma once

#include "base/vector_types.h"
#include "feature/seen.h"

/* All zeros is empty. */
typedef struct {
    sf_region users;   /* sf_excluded */
    sf_region buckets; /* lists lie among them */
} sf_exclusion;

/* `seen` has the sampler's items. Free it even on failure. */
sf_result sf_exclusion_build(sf_exclusion *exclusion, const sf_seen *seen,
                             const sf_item_sampler *sampler, sf_pool *pool, sf_error *error);
void sf_exclusion_free(sf_exclusion *exclusion);

/* For a listed user. False if that user has seen everything. */
bool sf_exclusion_draw(const sf_exclusion *exclusion, sf_excluded user,
                       const sf_item_sampler *sampler, uint64_t bits, sf_draw *draw);

/* In a set of `count` buckets. */
SF_ALWAYS_INLINE bool sf_item_set_has(const sf_item_bucket *set, uint32_t count, uint32_t item)
{
    for (uint32_t at = sf_item_set_home(count, item);; at = at + 1 < count ? at + 1 : 0) {
        sf_u64x4 equal = (sf_u64x4)(*(const sf_u32x8 *)set[at].items == item + 1);
        bool is_here = equal[0] | equal[1] | equal[2] | equal[3];
        if (SF_LIKELY(!set[at].items[SF_BUCKET_ITEMS - 1]) || is_here)
            return is_here;
    }
}
