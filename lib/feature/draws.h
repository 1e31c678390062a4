/* The arithmetic of drawing negatives, which the CPU and the GPU's kernels share. All of it is a
 * stored format. item_sampler.h and exclusion.h build the tables, and say how they work. */
#pragma once

#include "base/core.h"

#define SF_BUCKET_ITEMS 8

typedef struct {
    uint64_t end; /* the sum of the weights up to and with this one */
    uint64_t key; /* before any vocabulary */
} sf_weighted_item;

/* A draw that lands here takes the item of this number, or else `alias`. */
typedef struct {
    uint32_t threshold, alias; /* the first is the item's own share of 2^32 */
    float log_q[2];
    uint64_t key[2];
} sf_alias_entry;

/* Items' numbers plus 1, and then zeros. A full bucket overflows into the next. */
typedef struct {
    uint32_t items[SF_BUCKET_ITEMS];
} sf_item_bucket;

/* An item in a user's list, by the weight that lies around it. */
typedef struct {
    uint64_t unseen_before, seen_through;
} sf_listed_item;

typedef struct {
    uint64_t first : 63; /* bucket */
    uint64_t is_listed : 1;
    uint32_t count;   /* of its buckets, or of its list's items; 0 if nothing has been seen */
    float correction; /* what leaving them out adds to the log_q of the others */
} sf_excluded;

typedef struct {
    uint64_t key;
    uint32_t item;
    float log_q;
} sf_draw;

/* SplitMix64. */
SF_HOST_DEVICE uint64_t sf_mix_in(uint64_t state, uint64_t number)
{
    uint64_t bits = state + (number + 1) * 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
    return bits ^ bits >> 31;
}

SF_HOST_DEVICE uint64_t sf_epoch_key(uint64_t seed, uint64_t epoch)
{
    return sf_mix_in(sf_mix_in(0, seed), epoch);
}

SF_HOST_DEVICE uint64_t sf_record_key(uint64_t epoch_key, uint32_t host, uint64_t record)
{
    return sf_mix_in(epoch_key, record + ((uint64_t)host << 48));
}

/* Scales 64 random bits to a number below `bound`. */
SF_HOST_DEVICE uint64_t sf_scale_bits(uint64_t bits, uint64_t bound)
{
#ifdef __CUDA_ARCH__
    return __umul64hi(bits, bound);
#else
    return (uint64_t)((__uint128_t)bits * bound >> 64);
#endif
}

SF_HOST_DEVICE sf_draw sf_draw_by_alias(const sf_alias_entry *aliases, uint64_t count,
                                        uint64_t bits)
{
    uint32_t own = (uint32_t)sf_scale_bits(bits, count);
    const sf_alias_entry *entry = aliases + own;
    uint32_t is_alias = (uint32_t)(bits * count >> 32) >= entry->threshold;
    sf_draw draw = {entry->key[is_alias], own ^ ((own ^ entry->alias) & -is_alias),
                    entry->log_q[is_alias]};
    return draw;
}

/* The item whose weight covers `point`, which is below the total; by binary search. */
SF_HOST_DEVICE sf_draw sf_draw_at(const sf_weighted_item *items, const float *log_q, uint64_t count,
                                  uint64_t point)
{
    uint64_t item = 0;
    for (uint64_t left = count; left > 1; left -= left / 2)
        item += items[item + left / 2 - 1].end <= point ? left / 2 : 0;
    sf_draw draw = {items[item].key, (uint32_t)item, log_q[item]};
    return draw;
}

/* A point in the weight that a list leaves, moved past the seen weight before it. False if the list
 * leaves none. */
SF_HOST_DEVICE bool sf_draw_unseen_point(const sf_listed_item *list, uint32_t count, uint64_t total,
                                         uint64_t bits, uint64_t *point)
{
    uint64_t left = total - list[count - 1].seen_through, unseen = sf_scale_bits(bits, left),
             before = 0;
    for (uint64_t span = count + 1ULL; span > 1; span -= span / 2)
        before += list[before + span / 2 - 1].unseen_before <= unseen ? span / 2 : 0;
    *point = unseen + (before ? list[before - 1].seen_through : 0);
    return left;
}

/* In a set of `count` buckets. */
SF_HOST_DEVICE uint32_t sf_item_set_home(uint32_t count, uint32_t item)
{
    return (uint32_t)((uint64_t)(item * 0x9E3779B1U) * count >> 32);
}
