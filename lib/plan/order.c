#include "plan/order.h"

#include <Random123/philox.h>

/* A Feistel network on a tiny domain is visibly biased, so small sizes cycle-walk a larger one. */
enum {
    MIN_LOW_BITS = 4
};

sf_order sf_order_make(uint64_t base, uint64_t size, bool shuffle, uint64_t seed, uint64_t epoch)
{
    sf_order order = {.base = base, .size = size};
    if (!shuffle)
        return order;
    order.low_bits = MIN_LOW_BITS;
    while (size >> order.low_bits >> order.low_bits > 1)
        order.low_bits++;
    order.high_count =
        (uint32_t)sf_max(sf_ceil_div(size, 1ULL << order.low_bits), 1 << MIN_LOW_BITS);
    for (uint64_t i = 0; i < SF_ORDER_KEYS; i++) {
        philox2x64_ctr_t counter = {{epoch, i}};
        philox2x64_key_t key = {{seed}};
        order.keys[i] = philox2x64_R(10, counter, key).v[0];
    }
    return order;
}

/* One position's rounds are a chain of multiplications, so each round is done for all positions
 * before the next. The few that wrap around or must walk the cycle are done again, one by one. */
SF_TARGET_CLONES void sf_order_records(const sf_order *given, uint64_t first, size_t count,
                                       uint64_t *restrict records)
{
    const sf_order order = *given;
    uint64_t *high = records, low[SF_ORDER_RUN];
    for (size_t i = 0; i < count; i++) {
        high[i] = (first + i) >> order.low_bits;
        low[i] = (first + i) & ((1ULL << order.low_bits) - 1);
    }
    for (size_t key = 0; order.high_count && key < SF_ORDER_KEYS; key += 2)
        for (size_t i = 0; i < count; i++)
            sf_order_mix(&order, order.keys + key, &high[i], &low[i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t at = high[i] << order.low_bits | low[i];
        records[i] = SF_LIKELY(at < order.size && first + i < order.size)
                         ? order.base + at
                         : sf_order_record(given, first + i);
    }
}
