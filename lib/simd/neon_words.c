/* Turns 16 bytes from each of four places into four vectors of words: to hash them as keys, or to
 * store them as columns. */
#include "simd/neon_words.h"

#include "simd/intrinsics.h"

#ifdef SF_HAS_NEON_LEVEL

#define TARGET

typedef uint32x4_t u32s;
typedef int32x4_t i32s;

SF_ALWAYS_INLINE u32s choose(i32s condition, u32s if_so, u32s if_not)
{
    return vbslq_u32((u32s)condition, if_so, if_not);
}

SF_ALWAYS_INLINE bool any(i32s conditions)
{
    return vmaxvq_u32((u32s)conditions);
}

#include "simd/xxh32_lanes.h"

SF_ALWAYS_INLINE void transpose_keys(const u32s keys[4], u32s words[4])
{
    u32s ac = vzip1q_u32(keys[0], keys[2]), bd = vzip1q_u32(keys[1], keys[3]);
    words[0] = vzip1q_u32(ac, bd);
    words[1] = vzip2q_u32(ac, bd);
    ac = vzip2q_u32(keys[0], keys[2]);
    bd = vzip2q_u32(keys[1], keys[3]);
    words[2] = vzip1q_u32(ac, bd);
    words[3] = vzip2q_u32(ac, bd);
}

/* `text` lies a prefix's length early, so that the prefix is blended over what comes before each
 * token. */
SF_ALWAYS_INLINE void load_words(const char *text, const sf_token *four, uint8x16_t prefix,
                                 uint8x16_t in_prefix, u32s words[4])
{
    u32s keys[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        keys[i] =
            (u32s)vbslq_u8(in_prefix, prefix, vld1q_u8((const uint8_t *)text + four[i].before));
    transpose_keys(keys, words);
}

/* sf_remainder for 32-bit values. A divisor of 0 leaves them as they are. */
SF_ALWAYS_INLINE u32s reduce(u32s hashes, uint32_t divisor, uint32_t reciprocal)
{
    u32s quotients = vuzp2q_u32((u32s)vmull_n_u32(vget_low_u32(hashes), reciprocal),
                                (u32s)vmull_n_u32(vget_high_u32(hashes), reciprocal));
    u32s rest = hashes - quotients * divisor;
    return vminq_u32(rest, rest - divisor);
}

bool sf_neon_xxh32(const char *text, sf_token *tokens, size_t count, const sf_short_hash *params,
                   uint64_t *ids)
{
    const uint32_t prefix_bytes = params->prefix_bytes, seed = params->seed;
    if (prefix_bytes >= KEY_BYTES)
        return false;
    const uint8x16_t places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const uint8x16_t prefix = vld1q_u8((const uint8_t *)params->prefix),
                     in_prefix = (uint8x16_t)(places < (uint8_t)prefix_bytes);
    const uint32_t divisor = params->modulo > UINT32_MAX ? 0 : (uint32_t)params->modulo,
                   reciprocal = divisor ? UINT32_MAX / divisor : 0;
    for (size_t i = 0; count && i < 3; i++)
        tokens[count + i] = tokens[0];
    for (size_t i = 0; i < count; i += 4) {
        u32s low = vld1q_u32(&tokens[i].before), high = vld1q_u32(&tokens[i + 2].before), words[4];
        i32s bytes = (i32s)(vuzp2q_u32(low, high) - vuzp1q_u32(low, high) + (prefix_bytes - 1));
        if (SF_UNLIKELY(any(bytes >= KEY_BYTES)))
            return false;
        load_words(text + 1 - prefix_bytes, tokens + i, prefix, in_prefix, words);
        u32s hashes = reduce(hash_of(words, bytes, seed), divisor, reciprocal);
        vst1q_u64(ids + i, vmovl_u32(vget_low_u32(hashes)));
        vst1q_u64(ids + i + 2, vmovl_u32(vget_high_u32(hashes)));
    }
    return true;
}

void sf_neon_transpose(const char *const *records, size_t at, char *const columns[4], bool widen)
{
    for (size_t row = 0; row < SF_TRANSPOSED_ROWS; row += 4) {
        const char *const *from = records + row;
        u32s keys[4];
        u32s words[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            keys[i] = (u32s)vld1q_u8((const uint8_t *)from[i] + at);
        transpose_keys(keys, words);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            if (widen) {
                uint64_t *to = (uint64_t *)columns[i] + row;
                vst1q_u64(to, vmovl_u32(vget_low_u32(words[i])));
                vst1q_u64(to + 2, vmovl_u32(vget_high_u32(words[i])));
            } else {
                vst1q_u32((uint32_t *)columns[i] + row, words[i]);
            }
        }
    }
}

#endif
