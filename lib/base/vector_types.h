/* Portable SIMD types, by GCC's vector extension. They need no alignment. */
#pragma once

#include "base/core.h"

typedef uint8_t sf_u8x32 __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint16_t sf_u16x8 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint32_t sf_u32x4 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint32_t sf_u32x8 __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint64_t sf_u64x2 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t sf_u64x4 __attribute__((vector_size(32), aligned(1), may_alias));

/* Spelled out, since GCC makes one instruction of this and three of __builtin_convertvector. */
#define SF_WIDEN(four) ((sf_u64x4){(four)[0], (four)[1], (four)[2], (four)[3]})
#define SF_NARROW(four) __builtin_convertvector(four, sf_u32x4)

/* The prefix sum: a, a + b, a + b + c, a + b + c + d */
SF_ALWAYS_INLINE sf_u32x4 sf_running_sums(sf_u32x4 four)
{
#if defined(__clang__) || __GNUC__ >= 12
    const sf_u32x4 zeros = {0};
    four += __builtin_shufflevector(zeros, four, 3, 4, 5, 6);
    return four + __builtin_shufflevector(zeros, four, 2, 3, 4, 5);
#else
    four += (sf_u32x4){0, four[0], four[1], four[2]};
    return four + (sf_u32x4){0, 0, four[0], four[1]};
#endif
}
