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
