/* The left-packing table: for each 8-bit mask, the indices of its set bits, a byte each. */
#pragma once

#include <stdint.h>

#define INDEX(mask, bit)                                                                           \
    ((uint64_t)((mask) >> (bit)&1) * (bit) << 8 * __builtin_popcount((mask) & ((1 << (bit)) - 1)))
#define PACK_1(mask)                                                                               \
    (INDEX(mask, 1) | INDEX(mask, 2) | INDEX(mask, 3) | INDEX(mask, 4) | INDEX(mask, 5) |          \
     INDEX(mask, 6) | INDEX(mask, 7))
#define PACK_4(mask) PACK_1(mask), PACK_1((mask) + 1), PACK_1((mask) + 2), PACK_1((mask) + 3)
#define PACK_16(mask) PACK_4(mask), PACK_4((mask) + 4), PACK_4((mask) + 8), PACK_4((mask) + 12)
#define PACK_64(mask)                                                                              \
    PACK_16(mask), PACK_16((mask) + 16), PACK_16((mask) + 32), PACK_16((mask) + 48)
static const uint64_t left_pack[256] = {PACK_64(0), PACK_64(64), PACK_64(128), PACK_64(192)};
