/* Finds separators 64 bytes at a time, and converts tokens two at a time. The arithmetic is that of
 * avx2.c. */
#include "simd/neon.h"

#include "simd/doubt.h"
#include "simd/intrinsics.h"
#include "simd/left_pack.h"
#include "simd/neon_words.h"
#include "simd/quotes.h"

#ifdef SF_HAS_NEON_LEVEL

typedef uint8x16_t u8s;
typedef uint64x2_t u64s;

enum {
    WIDTH = 2,       /* tokens at once, each in 64 bits */
    MOST_BYTES = 24, /* of a token: three groups of eight */
};

/* ---- Separators ---- */

/* NEON has no movemask: each byte keeps one bit of its own, and pairwise sums gather those. */
SF_ALWAYS_INLINE uint64_t bits_of(const u8s found[4])
{
    const u8s weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    u8s fours = vpaddq_u8(vpaddq_u8(found[0] & weights, found[1] & weights),
                          vpaddq_u8(found[2] & weights, found[3] & weights));
    return ((u64s)vpaddq_u8(fours, fours))[0];
}

SF_ALWAYS_INLINE uint64_t first_bits(uint64_t count)
{
    return count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

/* Stores `at` plus the index of each set bit, and up to eight values more. No branch depends on the
 * text. */
SF_ALWAYS_INLINE uint32_t *store_positions(uint32_t *out, uint32_t at, uint64_t set)
{
    uint64_t counts = ((uint64x1_t)vcnt_u8(vcreate_u8(set)))[0];
    uint32x4_t base = vdupq_n_u32(at);
#pragma GCC unroll 8
    for (int eighth = 0; eighth < 8; eighth++, set >>= 8, counts >>= 8, base += 8) {
        uint16x8_t offsets = vmovl_u8(vld1_u8((const uint8_t *)&left_pack[(uint8_t)set]));
        vst1q_u32(out, vaddw_u16(base, vget_low_u16(offsets)));
        vst1q_u32(out + 4, vaddw_high_u16(base, offsets));
        out += (uint8_t)counts;
    }
    return out;
}

static size_t split_words(const char *text, uint32_t start, uint32_t end, uint32_t *positions)
{
    /* Each white-space byte has its own low nibble, so it alone finds itself in this table. */
    const u8s table = {' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0};
    uint32_t *out = positions + 1;
    uint64_t before = 0;
    *positions = start - 1;
    for (uint64_t at = start; at <= end; at += 64) {
        u8s spaces[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            u8s bytes = vld1q_u8((const uint8_t *)text + at + 16 * i);
            spaces[i] = (u8s)(vqtbl1q_u8(table, bytes & 15) == bytes);
        }
        uint64_t found = bits_of(spaces) & first_bits(end - at + 1);
        if (SF_UNLIKELY(found & (found << 1 | before >> 63)))
            return 0;
        before = found;
        out = store_positions(out, (uint32_t)at, found);
    }
    return (size_t)(out - positions - 1);
}

static size_t split_cells(const char *text, uint32_t start, uint32_t end, char delimiter,
                          uint32_t *positions, sf_row_marks *marks)
{
    uint32_t *out = positions + 1;
    sf_row_marks seen = {0};
    *positions = start - 1;
    for (uint32_t at = start; at < end; at += 64) {
        u8s delimiters[4], quotes[4], spaces[4], awkward[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            u8s bytes = vld1q_u8((const uint8_t *)text + at + 16 * i);
            delimiters[i] = (u8s)(bytes == (uint8_t)delimiter);
            quotes[i] = (u8s)(bytes == '"');
            spaces[i] = (u8s)(bytes == ' ');
            awkward[i] = (u8s)(bytes <= ' ') | quotes[i];
        }
        uint64_t inside = first_bits(end - at);
        uint64_t found = bits_of(delimiters) & inside, others = bits_of(awkward) & inside;
        if (seen.quotes | (others & ~found)) {
            sf_byte_classes classes = {found, bits_of(quotes) & inside, bits_of(spaces) & inside,
                                       others};
            found = sf_unquoted_delimiters(classes, &seen);
        }
        out = store_positions(out, at, found);
    }
    *out = end;
    *marks = seen;
    return (size_t)(out - positions);
}

/* ---- Eight digits in each of two 64-bit elements ---- */

/* Eight bytes from each address, with '0' made 0. */
SF_ALWAYS_INLINE u64s load_digits(const char *first, const char *second)
{
    return (u64s)(vcombine_u8(vld1_u8((const uint8_t *)first), vld1_u8((const uint8_t *)second)) ^
                  '0');
}

/* The first byte is the most significant digit. Each product has the sum in its upper half. */
SF_ALWAYS_INLINE u64s digits_value(u64s digits)
{
    uint16x8_t twos = (uint16x8_t)digits * (10 << 8 | 1) >> 8;
    u64s fours = (u64s)((uint32x4_t)twos * (100 << 16 | 1) >> 16);
    return vmlal_n_u32(fours >> 32, vmovn_u64(fours), 10000);
}

/* Non-zero in each element that has a byte above 9. */
SF_ALWAYS_INLINE u64s non_digits(u64s digits)
{
    return (u64s)vqsubq_u8((u8s)digits, vdupq_n_u8(9));
}

SF_ALWAYS_INLINE u64s token_lengths(const sf_token *two)
{
    u64s pairs = (u64s)vld1q_u32(&two->before);
    return ((pairs - (pairs << 32)) >> 32) - 1;
}

/* How many bits of each token lie in its `group`th eight bytes. */
SF_ALWAYS_INLINE int64x2_t bits_in(u64s lengths, uint64_t group)
{
    uint32x4_t bytes = (uint32x4_t)vqsubq_u64(lengths, vdupq_n_u64(8 * group));
    return (int64x2_t)vminq_u32(bytes, vdupq_n_u32(8)) << 3;
}

/* Ones, shifted left or, by a negative count, right. */
SF_ALWAYS_INLINE u64s ones_shifted(int64x2_t bits)
{
    return vshlq_u64(vdupq_n_u64(UINT64_MAX), bits);
}

SF_ALWAYS_INLINE bool any(u64s elements)
{
    return vmaxvq_u32((uint32x4_t)elements);
}

/* Fills the last vector with a copy of the first token. */
SF_ALWAYS_INLINE void pad_tokens(sf_token *tokens, size_t count)
{
    if (count % WIDTH)
        tokens[count] = tokens[0];
}

/* ---- Ids: groups are counted from the token's end ---- */

SF_ALWAYS_INLINE u64s id_group(const char *text, const sf_token *two, u64s lengths, uint64_t group,
                               u64s *doubt)
{
    text -= 8 * (group + 1);
    u64s digits = load_digits(text + two[0].after, text + two[1].after) &
                  ~ones_shifted(-bits_in(lengths, group));
    *doubt |= non_digits(digits);
    return digits_value(digits);
}

/* `low` plus 10^8 times `high`, modulo 2^64. */
SF_ALWAYS_INLINE u64s join_groups(u64s high, u64s low)
{
    return vmlal_n_u32(low, vmovn_u64(high), 100000000) +
           (vmull_n_u32(vmovn_u64(high >> 32), 100000000) << 32);
}

/* Converts from `first` for as long as there is no doubt, and returns where it stopped. */
SF_ALWAYS_INLINE size_t convert_ids(const char *text, const sf_token *tokens, size_t first,
                                    size_t end, uint64_t *ids, bool is_long)
{
    for (; first < end; first += WIDTH) {
        const sf_token *two = tokens + first;
        u64s lengths = token_lengths(two), doubt = (u64s)(lengths > (is_long ? MOST_BYTES : 8));
        u64s values = id_group(text, two, lengths, 0, &doubt);
        if (is_long) {
            u64s middle = id_group(text, two, lengths, 1, &doubt),
                 top = id_group(text, two, lengths, 2, &doubt);
            values = join_groups(vmlal_n_u32(middle, vmovn_u64(top), 100000000), values);
            /* 2^64 is 1844 x 10^16 and a little more: past that, the sum loses its sign bit. */
            doubt |= (u64s)(top + (~values >> 63) > 1844);
        }
        if (SF_UNLIKELY(any(doubt)))
            break;
        vst1q_u64(ids + first, values);
    }
    return first;
}

/* After one long id, more are likely: the kernel for those takes any, and no branch is missed. */
static bool parse_ids(const char *text, sf_token *tokens, size_t count, uint64_t *ids,
                      bool *has_negative)
{
    pad_tokens(tokens, count);
    for (size_t i = convert_ids(text, tokens, 0, count, ids, false);
         (i = convert_ids(text, tokens, i, count, ids, true)) < count;)
        for (size_t end = sf_min(i + WIDTH, count); i < end; i++)
            if (!sf_settle_id(text, tokens[i], &ids[i], has_negative))
                return false;
    return true;
}

/* ---- Floats: groups are counted from the token's start, so a short fraction gains zeros ---- */

SF_ALWAYS_INLINE float64x2_t real_value(u64s digits)
{
    return vcvtq_f64_u64(digits_value(digits));
}

SF_ALWAYS_INLINE u64s real_group(const char *text, const sf_token *two, u64s lengths,
                                 uint64_t group)
{
    text += 1 + 8 * group;
    return load_digits(text + two[0].before, text + two[1].before) &
           ~ones_shifted(bits_in(lengths, group));
}

/* [-]digits[.digits], with the point or the end among the first eight bytes. Exact for a token of
 * eight bytes or fewer, and else within a few units in the last place. */
SF_ALWAYS_INLINE float64x2_t two_doubles(const char *text, const sf_token *two, bool may_be_long,
                                         u64s *doubt)
{
    u64s lengths = token_lengths(two), head = real_group(text, two, lengths, 0);
    u64s minus = (u64s)((head & 0xFF) == ('-' ^ '0'));
    head &= ~(minus >> 56);

    /* The whole part moves up by one byte, over the point. A 1 in the point's byte, read as
     * digits, is then the power of ten to divide by. */
    u64s points = (u64s)((u8s)head == ('.' ^ '0'));
    u64s stops = points | ones_shifted(bits_in(lengths, 0)), unit = stops & -stops;
    head = (head & (unit - 1)) << 8 | (head & -(unit << 8));

    /* A token that has a sign or a point must be longer than those. */
    u64s marks = -((u64s)(points != 0) + minus);
    *doubt = non_digits(head) | (u64s)(stops == 0) | ((u64s)(lengths == marks) & marks) |
             (u64s)(lengths > (may_be_long ? MOST_BYTES : 8));

    float64x2_t tail = vdupq_n_f64(0);
    for (uint64_t group = 1; may_be_long && group < 3; group++) {
        u64s digits = real_group(text, two, lengths, group);
        *doubt |= non_digits(digits);
        tail += real_value(digits) * (group == 1 ? 1e-8 : 1e-16);
    }
    return (float64x2_t)((u64s)((real_value(head) + tail) / real_value(unit)) | minus << 63);
}

SF_ALWAYS_INLINE u64s near_halfway(float64x2_t values)
{
    u64s past = (u64s)values - (SF_HALFWAY - SF_HALFWAY_MARGIN);
    return (u64s)((past & SF_DROPPED_BITS) <= 2 * SF_HALFWAY_MARGIN);
}

/* Into `floats` if `narrow`, and else into `doubles`. */
SF_ALWAYS_INLINE bool convert_reals(const char *text, sf_token *tokens, size_t count, float *floats,
                                    double *doubles, bool narrow)
{
    pad_tokens(tokens, count);
    /* Doubts are settled after each 64 tokens: a branch on one would wait for its division. */
    for (size_t first = 0; first < count; first += 64) {
        u64s doubted = {0}, bits = {1, 2};
        for (size_t i = first, end = sf_min(first + 64, count); i < end; i += WIDTH, bits <<= 2) {
            u64s doubt;
            float64x2_t near = two_doubles(text, tokens + i, narrow, &doubt);
            if (narrow) {
                vst1_f32(floats + i, vcvt_f32_f64(near));
                doubt |= near_halfway(near);
            } else {
                vst1q_f64(doubles + i, near);
            }
            doubted |= (u64s)(doubt != 0) & bits;
        }
        if (!sf_settle_reals(text, tokens, count, first, doubted[0] | doubted[1], floats, doubles,
                             narrow))
            return false;
    }
    return true;
}

static bool parse_floats(const char *text, sf_token *tokens, size_t count, float *floats)
{
    return convert_reals(text, tokens, count, floats, NULL, true);
}

static bool parse_doubles(const char *text, sf_token *tokens, size_t count, double *doubles)
{
    return convert_reals(text, tokens, count, NULL, doubles, false);
}

const sf_simd_ops sf_simd_neon = {
    .name = "neon",
    .split_words = split_words,
    .split_cells = split_cells,
    .parse_ids = parse_ids,
    .parse_floats = parse_floats,
    .parse_doubles = parse_doubles,
    .xxh32 = sf_neon_xxh32,
    .transpose = sf_neon_transpose,
};

#endif
