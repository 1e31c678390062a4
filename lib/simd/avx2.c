/* Finds separators 64 bytes at a time, and converts tokens four at a time. */
#include "simd/avx2.h"

#include "simd/avx2_words.h"
#include "simd/doubt.h"
#include "simd/intrinsics.h"
#include "simd/left_pack.h"
#include "simd/quotes.h"

#ifdef SF_HAS_X86_LEVELS

#define AVX2 SF_TARGET("avx2,bmi,bmi2,popcnt")

enum {
    WIDTH = 4,       /* tokens at once, each in 64 bits */
    MOST_BYTES = 24, /* of a token: three groups of eight */
};

static bool is_supported(void)
{
    return SF_CPU_HAS("avx2") && SF_CPU_HAS("bmi2");
}

/* ---- Separators ---- */

AVX2 SF_ALWAYS_INLINE __m256i spaces(const char *text)
{
    /* Each white-space byte has its own low nibble, so it alone finds itself in this table. */
    const __m256i table = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0));
    __m256i bytes = _mm256_loadu_si256((const __m256i *)text);
    return _mm256_cmpeq_epi8(_mm256_shuffle_epi8(table, bytes), bytes);
}

/* Of the eight offsets in the low half of `offsets`, stores those in `set`. */
AVX2 SF_ALWAYS_INLINE uint32_t *store_positions(uint32_t *positions, __m256i base, __m128i offsets,
                                                uint8_t set)
{
    __m128i shuffle = _mm_loadl_epi64((const __m128i *)&left_pack[set]);
    __m256i chosen = _mm256_cvtepu8_epi32(_mm_shuffle_epi8(offsets, shuffle));
    _mm256_storeu_si256((__m256i *)positions, _mm256_add_epi32(chosen, base));
    return positions + _mm_popcnt_u64(set);
}

/* Two neighbouring bytes hold one separator at most, so 64 bytes pack into one vector of 32. No
 * branch depends on the text. */
AVX2 static size_t split_words(const char *text, uint32_t start, uint32_t end, uint32_t *positions)
{
    const __m256i evens =
        _mm256_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38,
                         40, 42, 44, 46, 48, 50, 52, 54, 56, 58, 60, 62);
    __m256i base = _mm256_set1_epi32((int)start);
    uint32_t *out = positions + 1, adjacent = 0, before = 0;
    *positions = start - 1;
    for (ptrdiff_t left = end - start + 1, at = start; left > 0; left -= 64, at += 64) {
        /* Packing gives 0x7F for a separator in the first byte, 0x80 in the second, 0xFF in both.
         */
        __m256i pairs = _mm256_permute4x64_epi64(
            _mm256_packs_epi16(spaces(text + at), spaces(text + at + 32)), 0xD8);
        uint32_t firsts = (uint32_t)_mm256_movemask_epi8(_mm256_add_epi8(pairs, pairs));
        uint32_t seconds = (uint32_t)_mm256_movemask_epi8(pairs);
        __m256i offsets = _mm256_sub_epi8(evens, _mm256_cmpgt_epi8(_mm256_setzero_si256(), pairs));
        if (left < 64) {
            firsts = _bzhi_u32(firsts, (uint32_t)(left + 1) / 2);
            seconds = _bzhi_u32(seconds, (uint32_t)left / 2);
        }
        adjacent |= firsts & (seconds | seconds << 1 | before >> 31);
        before = seconds;

        uint32_t set = firsts | seconds;
        __m128i low = _mm256_castsi256_si128(offsets), high = _mm256_extracti128_si256(offsets, 1);
        out = store_positions(out, base, low, (uint8_t)set);
        out = store_positions(out, base, _mm_srli_si128(low, 8), (uint8_t)(set >> 8));
        out = store_positions(out, base, high, (uint8_t)(set >> 16));
        out = store_positions(out, base, _mm_srli_si128(high, 8), (uint8_t)(set >> 24));
        base = _mm256_add_epi32(base, _mm256_set1_epi32(64));
    }
    out[-1] = end; /* or it would be the byte after, if that is white space too */
    return adjacent ? 0 : (size_t)(out - positions - 1);
}

AVX2 SF_ALWAYS_INLINE uint64_t bits_of(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

AVX2 SF_ALWAYS_INLINE uint64_t find_byte(__m256i low, __m256i high, char byte)
{
    __m256i wanted = _mm256_set1_epi8(byte);
    return bits_of(_mm256_cmpeq_epi8(low, wanted), _mm256_cmpeq_epi8(high, wanted));
}

AVX2 SF_ALWAYS_INLINE __m256i awkward(__m256i bytes)
{
    return _mm256_or_si256(_mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(' ')), bytes),
                           _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')));
}

AVX2 static size_t split_cells(const char *text, uint32_t start, uint32_t end, char delimiter,
                               uint32_t *positions, sf_row_marks *marks)
{
    uint32_t *out = positions + 1;
    sf_row_marks seen = {0};
    __m256i base = _mm256_set1_epi32((int)start);
    *positions = start - 1;
    for (uint32_t at = start; at < end; at += 64) {
        __m256i low = _mm256_loadu_si256((const __m256i *)(text + at)),
                high = _mm256_loadu_si256((const __m256i *)(text + at + 32));
        uint64_t inside = _bzhi_u64(UINT64_MAX, (uint32_t)sf_min(end - at, 64));
        uint64_t found = find_byte(low, high, delimiter) & inside;
        uint64_t others = bits_of(awkward(low), awkward(high)) & inside;
        if (seen.quotes | (others & ~found)) {
            uint64_t quotes = find_byte(low, high, '"') & inside,
                     spaces = find_byte(low, high, ' ') & inside;
            found = sf_unquoted_delimiters((sf_byte_classes){found, quotes, spaces, others}, &seen);
        }
#pragma GCC unroll 8
        for (int eighth = 0; eighth < 8; eighth++, found >>= 8) {
            __m128i offsets = _mm_loadl_epi64((const __m128i *)&left_pack[(uint8_t)found]);
            _mm256_storeu_si256((__m256i *)out,
                                _mm256_add_epi32(_mm256_cvtepu8_epi32(offsets), base));
            out += _mm_popcnt_u64((uint8_t)found);
            base = _mm256_add_epi32(base, _mm256_set1_epi32(8));
        }
    }
    *out = end;
    *marks = seen;
    return (size_t)(out - positions);
}

/* ---- Eight digits in each of four 64-bit elements ---- */

AVX2 SF_ALWAYS_INLINE __m256i each(int64_t value)
{
    return _mm256_set1_epi64x(value);
}

AVX2 SF_ALWAYS_INLINE __m256i load_eight(const char *at)
{
    return _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)at));
}

/* Eight bytes from each address, with '0' made 0. Blends beat a gather on AMD, and match it on
 * Intel. */
AVX2 SF_ALWAYS_INLINE __m256i load_digits(const char *const at[WIDTH], ptrdiff_t offset)
{
    __m256i low = _mm256_blend_epi32(load_eight(at[0] + offset), load_eight(at[1] + offset), 0x0C);
    __m256i high = _mm256_blend_epi32(load_eight(at[2] + offset), load_eight(at[3] + offset), 0xC0);
    return _mm256_xor_si256(_mm256_blend_epi32(low, high, 0xF0), _mm256_set1_epi8('0'));
}

/* The value of each four bytes. The first is the most significant digit. */
AVX2 SF_ALWAYS_INLINE __m256i fours_of(__m256i digits)
{
    __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
}

AVX2 SF_ALWAYS_INLINE __m256i digits_value(__m256i digits)
{
    __m256i fours = fours_of(digits);
    return _mm256_add_epi64(_mm256_mul_epu32(fours, each(10000)), _mm256_srli_epi64(fours, 32));
}

/* Non-zero in each element that has a byte above 9. */
AVX2 SF_ALWAYS_INLINE __m256i non_digits(__m256i digits)
{
    return _mm256_subs_epu8(digits, _mm256_set1_epi8(9));
}

AVX2 SF_ALWAYS_INLINE __m256i token_lengths(const sf_token *tokens)
{
    __m256i pairs = _mm256_loadu_si256((const __m256i *)tokens);
    __m256i spans = _mm256_srli_epi64(_mm256_sub_epi32(pairs, _mm256_slli_epi64(pairs, 32)), 32);
    return _mm256_sub_epi64(spans, each(1));
}

/* How many bits of each token are left for its `group`th eight bytes. */
AVX2 SF_ALWAYS_INLINE __m256i bits_left(__m256i lengths, int64_t group)
{
    return _mm256_subs_epu16(_mm256_slli_epi64(lengths, 3), each(64 * group));
}

AVX2 SF_ALWAYS_INLINE bool any(__m256i elements)
{
    return !_mm256_testz_si256(elements, elements);
}

AVX2 SF_ALWAYS_INLINE unsigned nonzero_mask(__m256i elements)
{
    __m256i zero = _mm256_cmpeq_epi64(elements, _mm256_setzero_si256());
    return (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(zero)) ^ 0xF;
}

/* Fills the last vector with copies of the first token. */
SF_ALWAYS_INLINE void pad_tokens(sf_token *tokens, size_t count)
{
    for (size_t i = 0; count % WIDTH && i < WIDTH - 1; i++)
        tokens[count + i] = tokens[0];
}

/* ---- Ids: groups are counted from the token's end ---- */

/* The 32 bytes that end with a token, all but its own made zero. */
AVX2 SF_ALWAYS_INLINE __m256i long_id_digits(const char *text, sf_token token)
{
    static const int64_t window[] = {0, 0, 0, 0, -1, -1, -1, -1};
    size_t length = (token.after - token.before - 1) % 32; /* a longer one is doubted anyway */
    __m256i bytes = _mm256_loadu_si256((const __m256i *)(text + token.after - 32));
    __m256i inside = _mm256_loadu_si256((const __m256i *)((const char *)window + length));
    return _mm256_and_si256(_mm256_xor_si256(bytes, _mm256_set1_epi8('0')), inside);
}

AVX2 SF_ALWAYS_INLINE __m256i times_1e8(__m256i values)
{
    __m256i high = _mm256_mul_epu32(_mm256_srli_epi64(values, 32), each(100000000));
    return _mm256_add_epi64(_mm256_mul_epu32(values, each(100000000)), _mm256_slli_epi64(high, 32));
}

/* The four groups of each of two tokens, as 32-bit numbers: a0 a1 b0 b1 a2 a3 b2 b3. */
AVX2 SF_ALWAYS_INLINE __m256i two_ids_groups(__m256i a, __m256i b)
{
    return _mm256_madd_epi16(_mm256_packus_epi32(fours_of(a), fours_of(b)),
                             _mm256_set1_epi32(1 << 16 | 10000));
}

/* Sets `*doubt` for the four together, not for each. */
AVX2 SF_ALWAYS_INLINE __m256i four_long_ids(const char *text, const sf_token *four, __m256i lengths,
                                            __m256i *doubt)
{
    __m256i a = long_id_digits(text, four[0]), b = long_id_digits(text, four[1]);
    __m256i c = long_id_digits(text, four[2]), d = long_id_digits(text, four[3]);
    __m256i ab = two_ids_groups(a, b), cd = two_ids_groups(c, d);
    __m256i high = _mm256_permute2x128_si256(ab, cd, 0x20),
            low = _mm256_permute2x128_si256(ab, cd, 0x31);
    __m256i top = _mm256_srli_epi64(high, 32), eight = each(100000000);
    __m256i values = _mm256_add_epi64(_mm256_mul_epu32(low, eight), _mm256_srli_epi64(low, 32));

    /* 2^64 is 1844 x 10^16 and a little more: past that, the sum wraps and loses its sign bit. */
    values = _mm256_add_epi64(values, times_1e8(_mm256_mul_epu32(top, eight)));
    __m256i wrapped =
        _mm256_and_si256(_mm256_cmpeq_epi64(top, each(1844)), _mm256_cmpgt_epi64(values, each(-1)));
    __m256i highest = _mm256_max_epu8(_mm256_max_epu8(a, b), _mm256_max_epu8(c, d));
    *doubt = _mm256_or_si256(_mm256_or_si256(non_digits(highest), wrapped),
                             _mm256_or_si256(_mm256_cmpgt_epi64(top, each(1844)),
                                             _mm256_cmpgt_epi64(lengths, each(MOST_BYTES))));
    return values;
}

AVX2 SF_ALWAYS_INLINE __m256i four_short_ids(const char *text, const sf_token *four,
                                             __m256i lengths, __m256i *doubt)
{
    const char *const ends[WIDTH] = {text + four[0].after, text + four[1].after,
                                     text + four[2].after, text + four[3].after};
    __m256i outside = _mm256_srlv_epi64(each(-1), _mm256_slli_epi64(lengths, 3));
    __m256i digits = _mm256_andnot_si256(outside, load_digits(ends, -8));
    *doubt = _mm256_or_si256(non_digits(digits), _mm256_cmpgt_epi64(lengths, each(8)));
    return digits_value(digits);
}

/* Converts from `first` for as long as there is no doubt, and returns where it stopped. */
AVX2 SF_ALWAYS_INLINE size_t convert_ids(const char *text, const sf_token *tokens, size_t first,
                                         size_t end, uint64_t *ids, bool is_long)
{
    for (; first < end; first += WIDTH) {
        __m256i doubt, lengths = token_lengths(tokens + first);
        __m256i values = is_long ? four_long_ids(text, tokens + first, lengths, &doubt)
                                 : four_short_ids(text, tokens + first, lengths, &doubt);
        if (SF_UNLIKELY(any(doubt)))
            break;
        _mm256_storeu_si256((__m256i *)(ids + first), values);
    }
    return first;
}

/* After one long id, more are likely: the kernel for those takes any, and no branch is missed. */
AVX2 static bool parse_ids(const char *text, sf_token *tokens, size_t count, uint64_t *ids,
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

AVX2 SF_ALWAYS_INLINE __m256d exact_doubles(__m256i small)
{
    const __m256d magic = _mm256_set1_pd(0x1p52);
    return _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(small), magic), magic);
}

AVX2 SF_ALWAYS_INLINE __m256d fraction_group(__m256i digits, __m256i lengths, int64_t group,
                                             __m256i *doubt)
{
    digits = _mm256_andnot_si256(_mm256_sllv_epi64(each(-1), bits_left(lengths, group)), digits);
    *doubt = _mm256_or_si256(*doubt, non_digits(digits));
    return _mm256_mul_pd(exact_doubles(digits_value(digits)),
                         _mm256_set1_pd(group == 1 ? 1e-8 : 1e-16));
}

AVX2 SF_ALWAYS_INLINE __m256i load_halves(const char *low, const char *high)
{
    return _mm256_xor_si256(_mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low),
                            _mm256_set1_epi8('0'));
}

/* [-]digits[.digits], with the point or the end among the first eight bytes. Exact for a token of
 * eight bytes or fewer, and else within a few units in the last place. */
AVX2 SF_ALWAYS_INLINE __m256d four_doubles(const char *text, const sf_token *four, __m256i lengths,
                                           bool may_be_long, __m256i *doubt)
{
    const char *const starts[WIDTH] = {text + 1 + four[0].before, text + 1 + four[1].before,
                                       text + 1 + four[2].before, text + 1 + four[3].before};
    const __m256i zero = _mm256_setzero_si256();
    __m256i outside = _mm256_sllv_epi64(each(-1), bits_left(lengths, 0));
    __m256i even = load_halves(starts[0], starts[2]), odd = load_halves(starts[1], starts[3]);
    __m256i head = _mm256_andnot_si256(outside, _mm256_unpacklo_epi64(even, odd));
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

    /* A token that has a sign or a point must be longer than those. */
    __m256i marks =
        _mm256_sub_epi64(_mm256_cmpeq_epi64(points, zero), _mm256_add_epi64(minus, each(-1)));
    *doubt = _mm256_or_si256(_mm256_or_si256(non_digits(head), _mm256_cmpeq_epi64(stops, zero)),
                             _mm256_and_si256(_mm256_cmpeq_epi64(lengths, marks), marks));

    __m256d tail = _mm256_setzero_pd();
    if (may_be_long)
        tail = fraction_group(_mm256_unpackhi_epi64(even, odd), lengths, 1, doubt);
    if (may_be_long && any(_mm256_cmpgt_epi64(lengths, each(16)))) {
        tail = _mm256_add_pd(tail, fraction_group(load_digits(starts, 16), lengths, 2, doubt));
        *doubt = _mm256_or_si256(*doubt, _mm256_cmpgt_epi64(lengths, each(MOST_BYTES)));
    }
    __m256d near = _mm256_div_pd(_mm256_add_pd(exact_doubles(digits_value(head)), tail),
                                 exact_doubles(digits_value(unit)));
    return _mm256_or_pd(near, _mm256_castsi256_pd(_mm256_slli_epi64(minus, 63)));
}

AVX2 SF_ALWAYS_INLINE __m256i near_halfway(__m256d values)
{
    __m256i past =
        _mm256_sub_epi64(_mm256_castpd_si256(values), each(SF_HALFWAY - SF_HALFWAY_MARGIN));
    return _mm256_cmpgt_epi64(each(2 * SF_HALFWAY_MARGIN + 1),
                              _mm256_and_si256(past, each(SF_DROPPED_BITS)));
}

/* Into `floats` if `narrow`, and else into `doubles`. */
AVX2 SF_ALWAYS_INLINE bool convert_reals(const char *text, sf_token *tokens, size_t count,
                                         float *floats, double *doubles, bool narrow)
{
    pad_tokens(tokens, count);
    /* Doubts are settled after each 64 tokens: a branch on one would wait for its division. */
    for (size_t first = 0; first < count; first += 64) {
        uint64_t doubted = 0;
        for (size_t i = first, end = sf_min(first + 64, count); i < end; i += WIDTH) {
            __m256i doubt, lengths = token_lengths(tokens + i);
            __m256d near = four_doubles(text, tokens + i, lengths, narrow, &doubt);
            if (narrow)
                _mm_storeu_ps(floats + i, _mm256_cvtpd_ps(near));
            else
                _mm256_storeu_pd(doubles + i, near);
            doubt = _mm256_or_si256(doubt, narrow ? near_halfway(near)
                                                  : _mm256_cmpgt_epi64(lengths, each(8)));
            doubted |= (uint64_t)nonzero_mask(doubt) << (i - first);
        }
        if (!sf_settle_reals(text, tokens, count, first, doubted, floats, doubles, narrow))
            return false;
    }
    return true;
}

AVX2 static bool parse_floats(const char *text, sf_token *tokens, size_t count, float *floats)
{
    return convert_reals(text, tokens, count, floats, NULL, true);
}

AVX2 static bool parse_doubles(const char *text, sf_token *tokens, size_t count, double *doubles)
{
    return convert_reals(text, tokens, count, NULL, doubles, false);
}

const sf_simd_ops sf_simd_avx2 = {
    .name = "avx2",
    .is_supported = is_supported,
    .split_words = split_words,
    .split_cells = split_cells,
    .parse_ids = parse_ids,
    .parse_floats = parse_floats,
    .parse_doubles = parse_doubles,
    .xxh32 = sf_avx2_xxh32,
    .transpose = sf_avx2_transpose,
};

#endif
