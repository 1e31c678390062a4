/* An epoch's order: a pseudorandom permutation from position to record, which moves no data and
 * needs no table. It is a stored format, since a checkpoint is a position in it.
 *
 * The method is a cycle-walking Feistel network. A position splits into a high digit below
 * `high_count` and `low_bits` low bits, and each round adds a keyed hash of one part to the other.
 * Unlike in the textbook network, the high part's radix is not a power of two, so the domain
 * exceeds the size by less than its square root. The rare result beyond the size goes through the
 * network again: that is the cycle walking. It is not fit for cryptography. */
#pragma once

#include "base/core.h"

#define SF_ORDER_KEYS 6 /* one for each round */

typedef struct {
    uint64_t base, size; /* the records base to base + size - 1 */
    uint32_t high_count; /* 0 for file order */
    uint32_t low_bits;
    uint64_t keys[SF_ORDER_KEYS];
} sf_order;

sf_order sf_order_make(uint64_t base, uint64_t size, bool shuffle, uint64_t seed, uint64_t epoch);

/* The round function: 32 well-mixed bits. */
SF_HOST_DEVICE uint64_t sf_order_hash(uint64_t part, uint64_t round_key)
{
    uint64_t mixed = (part + round_key) * 0xBF58476D1CE4E5B9ULL;
    return (mixed ^ mixed >> 32) * 0x94D049BB133111EBULL >> 32;
}

/* Two rounds, of which `keys` are the keys. */
SF_HOST_DEVICE void sf_order_mix(const sf_order *order, const uint64_t *keys, uint64_t *high,
                                 uint64_t *low)
{
    uint64_t sum = *high + (sf_order_hash(*low, keys[0]) * order->high_count >> 32);
    *high = sf_min(sum, sum - order->high_count); /* modulo, without a branch */
    *low = (*low + sf_order_hash(*high, keys[1])) & ((1ULL << order->low_bits) - 1);
}

/* Positions past the end, which only padding uses, wrap around. */
SF_HOST_DEVICE uint64_t sf_order_record(const sf_order *order, uint64_t position)
{
    uint64_t at = SF_LIKELY(position < order->size) ? position : position % order->size;
    if (order->high_count == 0)
        return order->base + at;
    uint64_t low_mask = (1ULL << order->low_bits) - 1;
    do {
        uint64_t high = at >> order->low_bits, low = at & low_mask;
        for (int i = 0; i < SF_ORDER_KEYS; i += 2)
            sf_order_mix(order, order->keys + i, &high, &low);
        at = high << order->low_bits | low;
    } while (SF_UNLIKELY(at >= order->size));
    return order->base + at;
}

#define SF_ORDER_RUN 64

/* The records of up to SF_ORDER_RUN positions in a row, faster than one by one. */
void sf_order_records(const sf_order *order, uint64_t first, size_t count, uint64_t *records);
