/* Turns 16 bytes from each of sixteen places into four vectors of words: to hash them as keys, or
 * to store them as columns. */
#include "simd/avx512_words.h"

#include "simd/avx512_load.h"

#ifdef SF_HAS_X86_LEVELS

#define TARGET AVX512

typedef uint32_t u32s __attribute__((vector_size(64)));
typedef int32_t i32s __attribute__((vector_size(64)));

TARGET SF_ALWAYS_INLINE u32s choose(i32s condition, u32s if_so, u32s if_not)
{
    return ((u32s)condition & if_so) | (~(u32s)condition & if_not);
}

TARGET SF_ALWAYS_INLINE bool any(i32s conditions)
{
    return _mm512_movepi32_mask((__m512i)conditions);
}

#include "simd/xxh32_lanes.h"

/* Within each 128 bits, from four keys to their four words. */
TARGET SF_ALWAYS_INLINE void transpose_keys(const __m512i keys[4], u32s words[4])
{
    __m512i ab = _mm512_unpacklo_epi32(keys[0], keys[1]),
            cd = _mm512_unpacklo_epi32(keys[2], keys[3]);
    words[0] = (u32s)_mm512_unpacklo_epi64(ab, cd);
    words[1] = (u32s)_mm512_unpackhi_epi64(ab, cd);
    ab = _mm512_unpackhi_epi32(keys[0], keys[1]);
    cd = _mm512_unpackhi_epi32(keys[2], keys[3]);
    words[2] = (u32s)_mm512_unpacklo_epi64(ab, cd);
    words[3] = (u32s)_mm512_unpackhi_epi64(ab, cd);
}

/* `text` lies a prefix's length early, so that the prefix is blended over what comes before each
 * token. */
TARGET SF_ALWAYS_INLINE void load_words(const char *text, const sf_token *low, const sf_token *high,
                                        __m512i prefix, __mmask64 in_prefix, u32s words[4])
{
    __m512i keys[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        __m512i loaded = load_quarters(text + low[i].before, text + low[i + 4].before,
                                       text + high[i].before, text + high[i + 4].before);
        keys[i] = _mm512_mask_blend_epi8(in_prefix, loaded, prefix);
    }
    transpose_keys(keys, words);
}

TARGET SF_ALWAYS_INLINE i32s token_bytes(const sf_token *low, const sf_token *high)
{
    const i32s evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    __m512i a = _mm512_loadu_si512(low), b = _mm512_loadu_si512(high);
    u32s before = (u32s)_mm512_permutex2var_epi32(a, (__m512i)evens, b),
         after = (u32s)_mm512_permutex2var_epi32(a, (__m512i)(evens + 1), b);
    return (i32s)(after - before - 1);
}

/* sf_remainder for 32-bit values, eight at a time. A divisor of 0 leaves them as they are. */
TARGET SF_ALWAYS_INLINE __m512i reduce(__m256i hashes, uint32_t divisor, uint32_t reciprocal)
{
    __m512i ids = _mm512_cvtepu32_epi64(hashes), modulo = _mm512_set1_epi64(divisor);
    __m512i quotient = _mm512_srli_epi64(_mm512_mul_epu32(ids, _mm512_set1_epi64(reciprocal)), 32);
    __m512i rest = ids - _mm512_mul_epu32(quotient, modulo);
    return _mm512_min_epu64(rest, rest - modulo);
}

TARGET bool sf_avx512_xxh32(const char *text, sf_token *tokens, size_t count,
                            const sf_short_hash *params, uint64_t *ids)
{
    const uint32_t prefix_bytes = params->prefix_bytes, seed = params->seed;
    if (prefix_bytes >= KEY_BYTES)
        return false;
    const __m512i prefix = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)params->prefix));
    const __mmask64 in_prefix = ((1ULL << prefix_bytes) - 1) * 0x0001000100010001;
    const uint32_t divisor = params->modulo > UINT32_MAX ? 0 : (uint32_t)params->modulo,
                   reciprocal = divisor ? UINT32_MAX / divisor : 0;
    for (size_t i = 0; i < count; i += 16) {
        sf_token spare[16];
        const sf_token *low = eight_tokens(tokens, i, count, spare),
                       *high = eight_tokens(tokens, i + 8, count, spare + 8);
        i32s bytes = token_bytes(low, high) + (int32_t)prefix_bytes;
        if (SF_UNLIKELY(any(bytes >= KEY_BYTES)))
            return false;
        u32s words[4];
        load_words(text + 1 - prefix_bytes, low, high, prefix, in_prefix, words);
        __m512i hashes = (__m512i)hash_of(words, bytes, seed);
        _mm512_mask_storeu_epi64(ids + i, live_lanes(count - i),
                                 reduce(_mm512_castsi512_si256(hashes), divisor, reciprocal));
        if (i + 8 < count)
            _mm512_mask_storeu_epi64(
                ids + i + 8, live_lanes(count - i - 8),
                reduce(_mm512_extracti64x4_epi64(hashes, 1), divisor, reciprocal));
    }
    return true;
}

TARGET void sf_avx512_transpose(const char *const *records, size_t at, char *const columns[4],
                                bool widen)
{
    for (size_t row = 0; row < SF_TRANSPOSED_ROWS; row += 16) {
        const char *const *from = records + row;
        __m512i keys[4];
        u32s words[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            keys[i] =
                load_quarters(from[i] + at, from[i + 4] + at, from[i + 8] + at, from[i + 12] + at);
        transpose_keys(keys, words);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            if (widen) {
                uint64_t *to = (uint64_t *)columns[i] + row;
                _mm512_storeu_si512(
                    to, _mm512_cvtepu32_epi64(_mm512_castsi512_si256((__m512i)words[i])));
                _mm512_storeu_si512(
                    to + 8, _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64((__m512i)words[i], 1)));
            } else {
                _mm512_storeu_si512(columns[i] + 4 * row, (__m512i)words[i]);
            }
        }
    }
}

#endif
