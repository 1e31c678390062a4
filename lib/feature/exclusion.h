/* What lets a draw leave out the items that a user has seen, in time that does not grow with them.
 *
 * Most users have a hash set of those items, and a draw that is in it is made again: rejection
 * sampling. That would be slow for one who has seen most of the weight. Such a user has a list
 * instead: a point is drawn in the weight that is left, and is moved past the seen weight that lies
 * before it. Which user has which is part of the draws' stored format. */
#pragma once

#include "base/vector_types.h"
#include "feature/seen.h"

#define SF_BUCKET_ITEMS 8

/* Items' numbers plus 1, and then zeros. A full bucket overflows into the next. */
typedef struct {
    uint32_t items[SF_BUCKET_ITEMS];
} sf_item_bucket;

typedef struct {
    uint64_t first : 63; /* bucket */
    uint64_t is_listed : 1;
    uint32_t count;   /* of its buckets, or of its list's items; 0 if nothing has been seen */
    float correction; /* what leaving them out adds to the log_q of the others */
} sf_excluded;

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

/* ---- A set of `count` buckets ---- */

static inline uint32_t sf_item_set_home(uint32_t count, uint32_t item)
{
    return (uint32_t)((uint64_t)(item * 0x9E3779B1U) * count >> 32);
}

SF_ALWAYS_INLINE bool sf_item_set_has(const sf_item_bucket *set, uint32_t count, uint32_t item)
{
    for (uint32_t at = sf_item_set_home(count, item);; at = at + 1 < count ? at + 1 : 0) {
        sf_u64x4 equal = (sf_u64x4)(*(const sf_u32x8 *)set[at].items == item + 1);
        bool is_here = equal[0] | equal[1] | equal[2] | equal[3];
        if (SF_LIKELY(!set[at].items[SF_BUCKET_ITEMS - 1]) || is_here)
            return is_here;
    }
}
