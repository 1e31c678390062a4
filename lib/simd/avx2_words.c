/* Turns 16 bytes from each of eight places into four vectors of words: to hash them as keys, or to
 * store them as columns. */
#include "simd/avx2_words.h"

#include "simd/intrinsics.h"

#ifdef SF_HAS_X86_LEVELS

#define TARGET SF_TARGET("avx2")

enum {
    WIDTH = 8
};

typedef uint32_t u32s __attribute__((vector_size(32)));
typedef int32_t i32s __attribute__((vector_size(32)));

TARGET SF_ALWAYS_INLINE u32s choose(i32s condition, u32s if_so, u32s if_not)
{
    return (u32s)_mm256_blendv_epi8((__m256i)if_not, (__m256i)if_so, (__m256i)condition);
}

TARGET SF_ALWAYS_INLINE bool any(i32s conditions)
{
    return _mm256_movemask_epi8((__m256i)conditions);
}

#include "simd/xxh32_lanes.h"

/* Within each 128 bits, from four keys to their four words. */
TARGET SF_ALWAYS_INLINE void transpose_keys(const __m256i keys[4], u32s words[4])
{
    __m256i ab = _mm256_unpacklo_epi32(keys[0], keys[1]),
            cd = _mm256_unpacklo_epi32(keys[2], keys[3]);
    words[0] = (u32s)_mm256_unpacklo_epi64(ab, cd);
    words[1] = (u32s)_mm256_unpackhi_epi64(ab, cd);
    ab = _mm256_unpackhi_epi32(keys[0], keys[1]);
    cd = _mm256_unpackhi_epi32(keys[2], keys[3]);
    words[2] = (u32s)_mm256_unpacklo_epi64(ab, cd);
    words[3] = (u32s)_mm256_unpackhi_epi64(ab, cd);
}

/* The vectors hold keys 0 1 4 5 2 3 6 7, the order that unpacking into ids wants. `text` lies a
 * prefix's length early, so that the prefix is blended over what comes before each token. */
TARGET SF_ALWAYS_INLINE void load_words(const char *text, const sf_token *eight, __m256i prefix,
                                        __m256i in_prefix, u32s words[4])
{
    __m256i keys[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        const sf_token *low = eight + i + (i & 2);
        keys[i] = _mm256_blendv_epi8(_mm256_loadu2_m128i((const __m128i *)(text + low[2].before),
                                                         (const __m128i *)(text + low[0].before)),
                                     prefix, in_prefix);
    }
    transpose_keys(keys, words);
}

TARGET SF_ALWAYS_INLINE i32s token_bytes(const sf_token *eight)
{
    __m256i low = _mm256_loadu_si256((const __m256i *)eight),
            high = _mm256_loadu_si256((const __m256i *)(eight + 4));
    return ~(i32s)_mm256_hsub_epi32(low, high); /* after - before - 1 */
}

/* sf_remainder for 32-bit values, four at a time. */
TARGET SF_ALWAYS_INLINE __m256i reduce(__m256i ids, __m256i modulo, __m256i reciprocal)
{
    __m256i quotient = _mm256_srli_epi64(_mm256_mul_epu32(ids, reciprocal), 32);
    __m256i rest = _mm256_sub_epi32(ids, _mm256_mul_epu32(quotient, modulo));
    return _mm256_min_epu32(rest, _mm256_sub_epi32(rest, modulo));
}

TARGET bool sf_avx2_xxh32(const char *text, sf_token *tokens, size_t count,
                          const sf_short_hash *params, uint64_t *ids)
{
    static const int64_t window[] = {-1, -1, 0, 0};
    if (params->prefix_bytes >= KEY_BYTES)
        return false;
    const __m256i zero = _mm256_setzero_si256();
    const __m256i prefix =
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)params->prefix));
    const __m256i in_prefix = _mm256_broadcastsi128_si256(_mm_loadu_si128(
        (const __m128i *)((const char *)window + KEY_BYTES - params->prefix_bytes)));
    const uint32_t divisor = params->modulo > UINT32_MAX ? 0 : (uint32_t)params->modulo,
                   seed = params->seed;
    const __m256i modulo = _mm256_set1_epi64x(divisor),
                  reciprocal = _mm256_set1_epi64x(divisor ? UINT32_MAX / divisor : 0);
    const int32_t prefix_bytes = (int32_t)params->prefix_bytes;
    for (size_t i = 0; count && i < WIDTH - 1; i++)
        tokens[count + i] = tokens[0];
    for (size_t i = 0; i < count; i += WIDTH) {
        u32s words[4];
        i32s bytes = token_bytes(tokens + i) + prefix_bytes;
        if (SF_UNLIKELY(any(bytes >= KEY_BYTES)))
            return false;
        load_words(text + 1 - prefix_bytes, tokens + i, prefix, in_prefix, words);
        __m256i hashes = (__m256i)hash_of(words, bytes, seed);
        _mm256_storeu_si256((__m256i *)(ids + i),
                            reduce(_mm256_unpacklo_epi32(hashes, zero), modulo, reciprocal));
        _mm256_storeu_si256((__m256i *)(ids + i + 4),
                            reduce(_mm256_unpackhi_epi32(hashes, zero), modulo, reciprocal));
    }
    return true;
}

TARGET void sf_avx2_transpose(const char *const *records, size_t at, char *const columns[4],
                              bool widen)
{
    for (size_t row = 0; row < SF_TRANSPOSED_ROWS; row += WIDTH) {
        const char *const *from = records + row;
        __m256i keys[4];
        u32s words[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            keys[i] = _mm256_loadu2_m128i((const __m128i *)(from[i + 4] + at),
                                          (const __m128i *)(from[i] + at));
        transpose_keys(keys, words);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            if (widen) {
                uint64_t *to = (uint64_t *)columns[i] + row;
                _mm256_storeu_si256((__m256i *)to, _mm256_cvtepu32_epi64(
                                                       _mm256_castsi256_si128((__m256i)words[i])));
                _mm256_storeu_si256(
                    (__m256i *)(to + 4),
                    _mm256_cvtepu32_epi64(_mm256_extracti128_si256((__m256i)words[i], 1)));
            } else {
                _mm256_storeu_si256((__m256i *)(columns[i] + 4 * row), (__m256i)words[i]);
            }
        }
    }
}

#endif
