/* How the AVX-512 kernels read tokens. They use no gather, which is slower than separate loads on
 * AMD, and on Intel since the microcode against Downfall. */
#pragma once

#include <string.h>

#include "simd/intrinsics.h"
#include "simd/simd.h"

#ifdef SF_HAS_X86_LEVELS

#define AVX512_FEATURES "avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2,popcnt"
#define AVX512 SF_TARGET(AVX512_FEATURES)

/* The first `count` of eight lanes. */
AVX512 SF_ALWAYS_INLINE __mmask8 live_lanes(size_t count)
{
    return (__mmask8)_bzhi_u32(0xFF, (uint32_t)sf_min(count, 8));
}

/* Eight tokens from `first` on. Past `count`, copies of the very first make them up, in `spare`. */
AVX512 SF_ALWAYS_INLINE const sf_token *eight_tokens(const sf_token *tokens, size_t first,
                                                     size_t count, sf_token spare[8])
{
    if (SF_LIKELY(first + 8 <= count))
        return tokens + first;
    first = sf_min(first, count);
    __m512i copies = _mm512_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)tokens));
    __m512i padded = _mm512_mask_loadu_epi64(copies, live_lanes(count - first), tokens + first);
    memcpy(spare, &padded, sizeof padded);
    return spare;
}

/* Sixteen bytes from each address. */
AVX512 SF_ALWAYS_INLINE __m512i load_quarters(const char *a, const char *b, const char *c,
                                              const char *d)
{
    __m512i all =
        _mm512_castsi256_si512(_mm256_loadu2_m128i((const __m128i *)b, (const __m128i *)a));
    all = _mm512_inserti32x4(all, _mm_loadu_si128((const __m128i *)c), 2);
    return _mm512_inserti32x4(all, _mm_loadu_si128((const __m128i *)d), 3);
}

#endif
