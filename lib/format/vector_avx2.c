#include "format/vector.h"

#include "format/number.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

enum {
    LANES = 4,       /* tokens at once, each in 64 bits */
    MOST_BYTES = 24, /* of a token: three groups of eight */
};

bool sf_vector_available(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

/* ---- Separators ---- */

AVX2 SF_SPECIALIZED uint64_t space_bits(const char *text)
{
    /* Each white-space byte has its own low nibble, so it alone finds itself in this table. */
    const __m256i table = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0));
    __m256i bytes = _mm256_loadu_si256((const __m256i *)text);
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_cmpeq_epi8(_mm256_shuffle_epi8(table, bytes), bytes));
}

/* Stores `count` places whether or not that many bits are set: a branch would cost more. */
AVX2 SF_SPECIALIZED uint64_t store_places(uint32_t *places, uint32_t base, uint64_t bits, int count)
{
#pragma GCC unroll 16
    for (int i = 0; i < count; i++) {
        uint32_t place = base + (uint32_t)_tzcnt_u64(bits);
        __asm__("" : "+r"(place)); /* or the compiler gathers them into a vector, slowly */
        places[i] = place;
        bits = _blsr_u64(bits);
    }
    return bits;
}

AVX2 size_t sf_vector_split(const char *text, size_t length, uint32_t *places)
{
    uint32_t *out = places;
    uint64_t adjacent = 0, carry = 1;
    for (size_t at = 1; at <= length; at += 64) {
        uint64_t bits = space_bits(text + at) | space_bits(text + at + 32) << 32;
        bits = _bzhi_u64(bits, (uint32_t)sf_min(length - at + 1, 64));
        adjacent |= bits & (bits << 1 | carry);
        carry = bits >> 63;

        size_t count = (size_t)_mm_popcnt_u64(bits);
        bits = store_places(out, (uint32_t)at, bits, 8);
        if (bits)
            bits = store_places(out + 8, (uint32_t)at, bits, 8);
        if (bits)
            bits = store_places(out + 16, (uint32_t)at, bits, 4);
        if (bits)
            store_places(out + 20, (uint32_t)at, bits, 12);
        out += count;
    }
    return adjacent ? 0 : (size_t)(out - places);
}

/* ---- Eight digits in each of four lanes ---- */

AVX2 SF_SPECIALIZED __m256i each(int64_t value)
{
    return _mm256_set1_epi64x(value);
}

AVX2 SF_SPECIALIZED __m256i load_lane(const char *at)
{
    return _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)at));
}

/* Eight bytes from each place, with '0' made 0. Blends beat a gather on AMD, and match it on
 * Intel. */
AVX2 SF_SPECIALIZED __m256i load_digits(const char *const at[LANES], ptrdiff_t offset)
{
    __m256i low = _mm256_blend_epi32(load_lane(at[0] + offset), load_lane(at[1] + offset), 0x0C);
    __m256i high = _mm256_blend_epi32(load_lane(at[2] + offset), load_lane(at[3] + offset), 0xC0);
    return _mm256_xor_si256(_mm256_blend_epi32(low, high, 0xF0), _mm256_set1_epi8('0'));
}

/* The first byte is the most significant digit. */
AVX2 SF_SPECIALIZED __m256i digits_value(__m256i digits)
{
    __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    __m256i fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
    return _mm256_add_epi64(_mm256_mul_epu32(fours, each(10000)), _mm256_srli_epi64(fours, 32));
}

/* Non-zero in each lane that has a byte above 9. */
AVX2 SF_SPECIALIZED __m256i non_digits(__m256i digits)
{
    return _mm256_subs_epu8(digits, _mm256_set1_epi8(9));
}

AVX2 SF_SPECIALIZED __m256i token_lengths(const sf_token *tokens)
{
    __m256i pairs = _mm256_loadu_si256((const __m256i *)tokens);
    __m256i spans = _mm256_srli_epi64(_mm256_sub_epi32(pairs, _mm256_slli_epi64(pairs, 32)), 32);
    return _mm256_sub_epi64(spans, each(1));
}

/* How many bits of each token are left for its `group`th eight bytes. */
AVX2 SF_SPECIALIZED __m256i bits_left(__m256i lengths, int64_t group)
{
    return _mm256_subs_epu16(_mm256_slli_epi64(lengths, 3), each(64 * group));
}

AVX2 SF_SPECIALIZED bool any(__m256i lanes)
{
    return !_mm256_testz_si256(lanes, lanes);
}

AVX2 SF_SPECIALIZED unsigned nonzero_lanes(__m256i lanes)
{
    __m256i zero = _mm256_cmpeq_epi64(lanes, _mm256_setzero_si256());
    return (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(zero)) ^ 0xF;
}

/* Spare lanes repeat the first token. */
SF_SPECIALIZED void fill_last_lanes(sf_token *tokens, size_t count)
{
    for (size_t i = 0; count && i < LANES - 1; i++)
        tokens[count + i] = tokens[0];
}

/* ---- Ids: groups are counted from the token's end ---- */

AVX2 SF_SPECIALIZED __m256i id_group(const char *const ends[LANES], __m256i lengths, int64_t group,
                                     __m256i *doubt)
{
    __m256i outside = _mm256_srlv_epi64(each(-1), bits_left(lengths, group));
    __m256i digits = _mm256_andnot_si256(outside, load_digits(ends, -8 * (group + 1)));
    *doubt = _mm256_or_si256(*doubt, non_digits(digits));
    return digits_value(digits);
}

AVX2 SF_SPECIALIZED __m256i times_1e8(__m256i values)
{
    __m256i high = _mm256_mul_epu32(_mm256_srli_epi64(values, 32), each(100000000));
    return _mm256_add_epi64(_mm256_mul_epu32(values, each(100000000)), _mm256_slli_epi64(high, 32));
}

AVX2 bool sf_vector_ids(const char *text, sf_token *tokens, size_t count, uint64_t *ids)
{
    fill_last_lanes(tokens, count);
    for (size_t i = 0; i < count; i += LANES) {
        const sf_token *four = tokens + i;
        const char *const ends[LANES] = {text + four[0].after, text + four[1].after,
                                         text + four[2].after, text + four[3].after};
        __m256i lengths = token_lengths(four), doubt = _mm256_setzero_si256();
        __m256i values = id_group(ends, lengths, 0, &doubt);
        if (any(_mm256_cmpgt_epi64(lengths, each(8)))) {
            __m256i upper = id_group(ends, lengths, 1, &doubt);
            __m256i top = id_group(ends, lengths, 2, &doubt);
            upper = _mm256_add_epi64(upper, _mm256_mul_epu32(top, each(100000000)));
            values = _mm256_add_epi64(values, times_1e8(upper));
            /* 2^64 is 184467440737 x 10^8 and a little. */
            doubt = _mm256_or_si256(doubt, _mm256_cmpgt_epi64(upper, each(184467440736)));
            doubt = _mm256_or_si256(doubt, _mm256_cmpgt_epi64(lengths, each(MOST_BYTES)));
        }
        _mm256_storeu_si256((__m256i *)(ids + i), values);
        if (SF_LIKELY(!any(doubt)))
            continue;
        for (unsigned lanes = nonzero_lanes(doubt); lanes; lanes &= lanes - 1) {
            size_t at = i + _tzcnt_u32(lanes);
            if (at < count && sf_parse_id(text + tokens[at].before + 1, text + tokens[at].after,
                                          &ids[at]) != SF_NUMBER_OK)
                return false;
        }
    }
    return true;
}

/* ---- Floats: groups are counted from the token's start, so a short fraction gains zeros ---- */

AVX2 SF_SPECIALIZED __m256d exact_doubles(__m256i small)
{
    const __m256d magic = _mm256_set1_pd(0x1p52);
    return _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(small), magic), magic);
}

AVX2 SF_SPECIALIZED __m256d fraction_group(const char *const starts[LANES], __m256i lengths,
                                           int64_t group, __m256i *doubt)
{
    __m256i outside = _mm256_sllv_epi64(each(-1), bits_left(lengths, group));
    __m256i digits = _mm256_andnot_si256(outside, load_digits(starts, 8 * group));
    *doubt = _mm256_or_si256(*doubt, non_digits(digits));
    return _mm256_mul_pd(exact_doubles(digits_value(digits)),
                         _mm256_set1_pd(group == 1 ? 1e-8 : 1e-16));
}

/* [-]digits[.digits], with the point or the end among the first eight bytes. */
AVX2 SF_SPECIALIZED __m128 four_floats(const char *const starts[LANES], __m256i lengths,
                                       __m256i *doubt)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i outside = _mm256_sllv_epi64(each(-1), bits_left(lengths, 0));
    __m256i head = _mm256_andnot_si256(outside, load_digits(starts, 0));
    __m256i minus = _mm256_cmpeq_epi64(_mm256_and_si256(head, each(0xFF)), each('-' ^ '0'));
    head = _mm256_andnot_si256(_mm256_srli_epi64(minus, 56), head);

    /* The whole part moves up by one byte, over the point. A 1 in the point's byte, read as
     * digits, is then the power of ten to divide by. */
    __m256i points = _mm256_cmpeq_epi8(head, _mm256_set1_epi8('.' ^ '0'));
    __m256i stops = _mm256_or_si256(points, outside);
    __m256i unit = _mm256_and_si256(stops, _mm256_sub_epi64(zero, stops));
    __m256i whole = _mm256_and_si256(head, _mm256_sub_epi64(unit, each(1)));
    __m256i fraction = _mm256_and_si256(head, _mm256_sub_epi64(zero, _mm256_slli_epi64(unit, 8)));
    head = _mm256_or_si256(_mm256_slli_epi64(whole, 8), fraction);

    __m256i marks = _mm256_add_epi64(_mm256_srli_epi64(minus, 63),
                                     _mm256_add_epi64(_mm256_cmpeq_epi64(points, zero), each(1)));
    *doubt =
        _mm256_or_si256(_mm256_or_si256(non_digits(head), _mm256_cmpeq_epi64(stops, zero)),
                        _mm256_or_si256(_mm256_cmpeq_epi64(lengths, marks), /* no digit at all */
                                        _mm256_cmpgt_epi64(lengths, each(MOST_BYTES))));

    __m256d tail = _mm256_add_pd(fraction_group(starts, lengths, 1, doubt),
                                 fraction_group(starts, lengths, 2, doubt));
    __m256d near = _mm256_div_pd(_mm256_add_pd(exact_doubles(digits_value(head)), tail),
                                 exact_doubles(digits_value(unit)));

    __m256i bits = _mm256_castpd_si256(near);
    __m256i past_halfway = _mm256_and_si256(
        _mm256_sub_epi64(bits, each(SF_HALFWAY - SF_HALFWAY_MARGIN)), each(SF_DROPPED_BITS));
    *doubt =
        _mm256_or_si256(*doubt, _mm256_cmpgt_epi64(each(2 * SF_HALFWAY_MARGIN + 1), past_halfway));
    return _mm256_cvtpd_ps(
        _mm256_castsi256_pd(_mm256_or_si256(bits, _mm256_slli_epi64(minus, 63))));
}

AVX2 bool sf_vector_floats(const char *text, sf_token *tokens, size_t count, float *floats)
{
    fill_last_lanes(tokens, count);
    /* Doubts are settled after each 64 tokens: a branch on one would wait for its division. */
    for (size_t first = 0; first < count; first += 64) {
        uint64_t doubted = 0;
        for (size_t i = first, end = sf_min(first + 64, count); i < end; i += LANES) {
            const sf_token *four = tokens + i;
            const char *const starts[LANES] = {text + 1 + four[0].before, text + 1 + four[1].before,
                                               text + 1 + four[2].before,
                                               text + 1 + four[3].before};
            __m256i doubt;
            _mm_storeu_ps(floats + i, four_floats(starts, token_lengths(four), &doubt));
            doubted |= (uint64_t)nonzero_lanes(doubt) << (i - first);
        }
        for (; doubted; doubted = _blsr_u64(doubted)) {
            size_t at = first + _tzcnt_u64(doubted);
            if (at < count && sf_parse_float(text + tokens[at].before + 1, text + tokens[at].after,
                                             &floats[at]) != SF_NUMBER_OK)
                return false;
        }
    }
    return true;
}

#endif
