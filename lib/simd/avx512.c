/* Converts tokens eight at a time. The arithmetic is that of avx2.c, with a mask of doubts for each
 * vector. */
#include "simd/avx512.h"

#include "simd/avx512_load.h"
#include "simd/avx512_split.h"
#include "simd/avx512_words.h"
#include "simd/doubt.h"

#ifdef SF_HAS_X86_LEVELS

enum {
    WIDTH = 8,       /* tokens at once, each in 64 bits */
    MOST_BYTES = 24, /* of a token: three groups of eight */
};

static bool is_supported(void)
{
    return SF_CPU_HAS("avx512bw") && SF_CPU_HAS("avx512dq") && SF_CPU_HAS("avx512vl") &&
           SF_CPU_HAS("bmi2");
}

static bool has_vbmi2(void)
{
    return is_supported() && SF_CPU_HAS("avx512vbmi2");
}

/* ---- Eight digits in each of eight 64-bit elements ---- */

AVX512 SF_ALWAYS_INLINE __m512i each(int64_t value)
{
    return _mm512_set1_epi64(value);
}

AVX512 SF_ALWAYS_INLINE __m512i as_digits(__m512i bytes)
{
    return bytes ^ _mm512_set1_epi8('0');
}

/* The first byte is the most significant digit. */
AVX512 SF_ALWAYS_INLINE __m512i digits_value(__m512i digits)
{
    __m512i twos = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(1 << 8 | 10));
    __m512i fours = _mm512_madd_epi16(twos, _mm512_set1_epi32(1 << 16 | 100));
    return _mm512_mul_epu32(fours, each(10000)) + _mm512_srli_epi64(fours, 32);
}

/* Non-zero in each element that has a byte above 9. */
AVX512 SF_ALWAYS_INLINE __m512i non_digits(__m512i digits)
{
    return _mm512_subs_epu8(digits, _mm512_set1_epi8(9));
}

AVX512 SF_ALWAYS_INLINE __mmask8 nonzero(__m512i elements)
{
    return _mm512_test_epi64_mask(elements, elements);
}

AVX512 SF_ALWAYS_INLINE __mmask8 above(__m512i elements, int64_t limit)
{
    return _mm512_cmpgt_epi64_mask(elements, each(limit));
}

AVX512 SF_ALWAYS_INLINE __m512i token_lengths(const sf_token *eight)
{
    __m512i pairs = _mm512_loadu_si512(eight);
    return _mm512_srli_epi64(_mm512_sub_epi32(pairs, _mm512_slli_epi64(pairs, 32)), 32) - 1;
}

/* How many bits of each token are left for its `group`th eight bytes. */
AVX512 SF_ALWAYS_INLINE __m512i bits_left(__m512i lengths, int64_t group)
{
    __m512i bits = _mm512_slli_epi64(lengths, 3);
    return group ? _mm512_max_epi64(bits - 64 * group, each(0)) : bits;
}

typedef struct {
    __m512i low, high;
} two_groups;

/* The 16 bytes at `text` plus each token's `after`, or else its `before`. */
AVX512 SF_ALWAYS_INLINE two_groups load_groups(const char *text, const sf_token *eight, bool after)
{
    const char *at[WIDTH];
#pragma GCC unroll 8
    for (size_t i = 0; i < WIDTH; i++)
        at[i] = text + (after ? eight[i].after : eight[i].before);
    __m512i even = load_quarters(at[0], at[2], at[4], at[6]),
            odd = load_quarters(at[1], at[3], at[5], at[7]);
    return (two_groups){as_digits(_mm512_unpacklo_epi64(even, odd)),
                        as_digits(_mm512_unpackhi_epi64(even, odd))};
}

/* ---- Ids: groups are counted from the token's end ---- */

AVX512 SF_ALWAYS_INLINE __m512i id_group(__m512i digits, __m512i lengths, int64_t group,
                                         __m512i *wrong)
{
    digits &= ~_mm512_srlv_epi64(each(-1), bits_left(lengths, group));
    *wrong |= non_digits(digits);
    return digits_value(digits);
}

AVX512 SF_ALWAYS_INLINE __m512i short_ids(const char *text, const sf_token *eight, __m512i lengths,
                                          __mmask8 *doubt)
{
    __m512i wrong = each(0);
    __m512i values = id_group(load_groups(text - 16, eight, true).high, lengths, 0, &wrong);
    *doubt = nonzero(wrong | _mm512_subs_epu16(lengths, each(8)));
    return values;
}

/* The 32 bytes that end with each of two tokens. */
AVX512 SF_ALWAYS_INLINE __m512i load_ends(const char *text, const sf_token *two)
{
    __m256i low = _mm256_loadu_si256((const __m256i *)(text + two[0].after - 32)),
            high = _mm256_loadu_si256((const __m256i *)(text + two[1].after - 32));
    return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

AVX512 SF_ALWAYS_INLINE __m512i long_ids(const char *text, const sf_token *eight, __m512i lengths,
                                         __mmask8 *doubt)
{
    __m512i a = load_ends(text, eight), b = load_ends(text, eight + 2),
            c = load_ends(text, eight + 4), d = load_ends(text, eight + 6), wrong = each(0);
    const __m512i last_two = _mm512_setr_epi64(3, 7, 11, 15, 2, 6, 10, 14),
                  third = _mm512_setr_epi64(1, 5, 9, 13, 1, 5, 9, 13);
    __m512i ab = _mm512_permutex2var_epi64(a, last_two, b),
            cd = _mm512_permutex2var_epi64(c, last_two, d);
    __m512i tops = _mm512_mask_blend_epi64(0xF0, _mm512_permutex2var_epi64(a, third, b),
                                           _mm512_permutex2var_epi64(c, third, d));
    __m512i low = id_group(as_digits(_mm512_shuffle_i64x2(ab, cd, 0x44)), lengths, 0, &wrong),
            middle = id_group(as_digits(_mm512_shuffle_i64x2(ab, cd, 0xEE)), lengths, 1, &wrong),
            top = id_group(as_digits(tops), lengths, 2, &wrong);
    __m512i values = _mm512_add_epi64(low + _mm512_mul_epu32(middle, each(100000000)),
                                      _mm512_mullo_epi64(top, each(10000000000000000)));

    /* 2^64 is 1844 x 10^16 and a little more: past that, the sum wraps and loses its sign bit. */
    __m512i too_large = top + _mm512_srli_epi64(~values, 63);
    *doubt = nonzero(wrong) | above(too_large, 1844) | above(lengths, MOST_BYTES);
    return values;
}

/* Converts from `first` until a vector has doubts, and returns where that one starts. The loop
 * calls nothing, so that its constants stay in registers. */
AVX512 SF_ALWAYS_INLINE size_t convert_ids(const char *text, const sf_token *tokens, size_t first,
                                           size_t count, uint64_t *ids, bool is_long,
                                           __mmask8 *doubt)
{
    for (; first < count; first += WIDTH) {
        sf_token spare[WIDTH];
        const sf_token *eight = eight_tokens(tokens, first, count, spare);
        __m512i lengths = token_lengths(eight);
        __m512i values = is_long ? long_ids(text, eight, lengths, doubt)
                                 : short_ids(text, eight, lengths, doubt);
        if (SF_LIKELY(eight != spare))
            _mm512_storeu_si512(ids + first, values);
        else
            _mm512_mask_storeu_epi64(ids + first, live_lanes(count - first), values);
        if (SF_UNLIKELY(*doubt))
            break;
    }
    return first;
}

/* After one long id, more are likely: the kernel for those takes any, and no branch is missed. */
AVX512 static bool parse_ids(const char *text, sf_token *tokens, size_t count, uint64_t *ids,
                             bool *has_negative)
{
    __mmask8 doubt = 0;
    for (size_t first = convert_ids(text, tokens, 0, count, ids, false, &doubt);
         (first = convert_ids(text, tokens, first, count, ids, true, &doubt)) < count;
         first += WIDTH) {
        for (uint32_t left = doubt & live_lanes(count - first); left; left = _blsr_u32(left)) {
            size_t at = first + _tzcnt_u32(left);
            if (!sf_settle_id(text, tokens[at], &ids[at], has_negative))
                return false;
        }
    }
    return true;
}

/* ---- Floats: groups are counted from the token's start, so a short fraction gains zeros ---- */

AVX512 SF_ALWAYS_INLINE __m512d real_value(__m512i digits)
{
    return _mm512_cvtepi64_pd(digits_value(digits));
}

AVX512 SF_ALWAYS_INLINE __m512d fraction_group(__m512i digits, __m512i lengths, int64_t group,
                                               __m512i *wrong)
{
    digits &= ~_mm512_sllv_epi64(each(-1), bits_left(lengths, group));
    *wrong |= non_digits(digits);
    return real_value(digits) * (group == 1 ? 1e-8 : 1e-16);
}

/* [-]digits[.digits], with the point or the end among the first eight bytes. Exact for a token of
 * eight bytes or fewer, and else within a few units in the last place. */
AVX512 SF_ALWAYS_INLINE __m512d eight_doubles(const char *text, const sf_token *eight,
                                              __m512i lengths, bool may_be_long, __mmask8 *doubt)
{
    two_groups digits = load_groups(text + 1, eight, false);
    __m512i outside = _mm512_sllv_epi64(each(-1), bits_left(lengths, 0));
    __m512i head = digits.low & ~outside;
    __mmask8 minus = _mm512_cmpeq_epi64_mask(head & 0xFF, each('-' ^ '0'));
    head = _mm512_mask_and_epi64(head, minus, head, each(~0xFF));

    /* The whole part moves up by one byte, over the point. A 1 in the point's byte, read as
     * digits, is then the power of ten to divide by. */
    __m512i points = _mm512_movm_epi8(_mm512_cmpeq_epi8_mask(head, _mm512_set1_epi8('.' ^ '0')));
    __m512i stops = points | outside, unit = stops & -stops;
    head = _mm512_slli_epi64(head & (unit - 1), 8) | (head & -_mm512_slli_epi64(unit, 8));

    /* A token that has a sign or a point must be longer than those. */
    __m512i marks = _mm512_min_epu64(points, each(1)), wrong = non_digits(head);
    marks = _mm512_mask_add_epi64(marks, minus, marks, each(1));
    *doubt = _mm512_testn_epi64_mask(stops, stops) |
             _mm512_mask_cmpeq_epi64_mask(nonzero(marks), lengths, marks) |
             above(lengths, may_be_long ? MOST_BYTES : 8);

    __m512d tail = _mm512_setzero_pd();
    if (may_be_long)
        tail = fraction_group(digits.high, lengths, 1, &wrong);
    if (may_be_long && above(lengths, 16))
        tail += fraction_group(load_groups(text + 1 + 16, eight, false).low, lengths, 2, &wrong);
    *doubt |= nonzero(wrong);
    __m512d near = (real_value(head) + tail) / real_value(unit);
    return _mm512_mask_or_pd(near, minus, near, _mm512_set1_pd(-0.0));
}

AVX512 SF_ALWAYS_INLINE __mmask8 near_halfway(__m512d values)
{
    __m512i past =
        _mm512_sub_epi64(_mm512_castpd_si512(values), each(SF_HALFWAY - SF_HALFWAY_MARGIN));
    return _mm512_cmple_epi64_mask(past & SF_DROPPED_BITS, each(2 * SF_HALFWAY_MARGIN));
}

/* Into `floats` if `narrow`, and else into `doubles`. */
AVX512 SF_ALWAYS_INLINE bool convert_reals(const char *text, const sf_token *tokens, size_t count,
                                           float *floats, double *doubles, bool narrow)
{
    /* Doubts are settled after each 64 tokens: a branch on one would wait for its division. */
    for (size_t first = 0; first < count; first += 64) {
        uint64_t doubted = 0;
        for (size_t i = first, end = sf_min(first + 64, count); i < end; i += WIDTH) {
            sf_token spare[WIDTH];
            const sf_token *eight = eight_tokens(tokens, i, count, spare);
            __mmask8 doubt, live = live_lanes(count - i);
            __m512d near = eight_doubles(text, eight, token_lengths(eight), narrow, &doubt);
            if (narrow) {
                _mm256_mask_storeu_ps(floats + i, live, _mm512_cvtpd_ps(near));
                doubt |= near_halfway(near);
            } else {
                _mm512_mask_storeu_pd(doubles + i, live, near);
            }
            doubted |= (uint64_t)(doubt & live) << (i - first);
        }
        if (!sf_settle_reals(text, tokens, count, first, doubted, floats, doubles, narrow))
            return false;
    }
    return true;
}

AVX512 static bool parse_floats(const char *text, sf_token *tokens, size_t count, float *floats)
{
    return convert_reals(text, tokens, count, floats, NULL, true);
}

AVX512 static bool parse_doubles(const char *text, sf_token *tokens, size_t count, double *doubles)
{
    return convert_reals(text, tokens, count, NULL, doubles, false);
}

const sf_simd_ops sf_simd_avx512 = {
    .name = "avx512",
    .is_supported = is_supported,
    .split_words = sf_avx512_split_words,
    .split_cells = sf_avx512_split_cells,
    .parse_ids = parse_ids,
    .parse_floats = parse_floats,
    .parse_doubles = parse_doubles,
    .xxh32 = sf_avx512_xxh32,
    .transpose = sf_avx512_transpose,
};

const sf_simd_ops sf_simd_avx512_vbmi2 = {
    .name = "avx512-vbmi2",
    .is_supported = has_vbmi2,
    .split_words = sf_vbmi2_split_words,
    .split_cells = sf_vbmi2_split_cells,
    .parse_ids = parse_ids,
    .parse_floats = parse_floats,
    .parse_doubles = parse_doubles,
    .xxh32 = sf_avx512_xxh32,
    .transpose = sf_avx512_transpose,
};

#endif
