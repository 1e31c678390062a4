/* Finds separators 64 bytes at a time. VBMI2 compresses their positions in one instruction, and
 * older processors in four. */
#include "simd/avx512_split.h"

#include "simd/avx512_load.h"
#include "simd/quotes.h"

#ifdef SF_HAS_X86_LEVELS

#define VBMI2 SF_TARGET(AVX512_FEATURES ",avx512vbmi2")

/* Stores `at` plus the index of each set bit, and up to 32 values more. Returns their end. */
typedef uint32_t *position_store(uint32_t *out, uint32_t at, uint64_t set);

AVX512 static inline uint32_t *compress_words(uint32_t *out, uint32_t at, uint64_t set)
{
    __m512i positions =
        _mm512_add_epi32(_mm512_set1_epi32((int)at),
                         _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
#pragma GCC unroll 4
    for (int quarter = 0; quarter < 4; quarter++, set >>= 16) {
        _mm512_storeu_si512(out, _mm512_mask_compress_epi32(positions, (__mmask16)set, positions));
        out += _mm_popcnt_u64((uint16_t)set);
        positions = _mm512_add_epi32(positions, _mm512_set1_epi32(16));
    }
    return out;
}

VBMI2 static inline uint32_t *compress_bytes(uint32_t *out, uint32_t at, uint64_t set)
{
    const __m512i indices = _mm512_set_epi64(
        0x3F3E3D3C3B3A3938, 0x3736353433323130, 0x2F2E2D2C2B2A2928, 0x2726252423222120,
        0x1F1E1D1C1B1A1918, 0x1716151413121110, 0x0F0E0D0C0B0A0908, 0x0706050403020100);
    const __m512i base = _mm512_set1_epi32((int)at);
    /* Zeroing would make Zen wait for the register's last value. */
    __m512i offsets = _mm512_mask_compress_epi8(indices, set, indices);
    uint32_t *end = out + _mm_popcnt_u64(set);
    _mm512_storeu_si512(
        out, _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(offsets)), base));
    do { /* twice at least, so that ordinary text decides no branch */
        out += 16;
        offsets = _mm512_alignr_epi32(offsets, offsets, 4);
        _mm512_storeu_si512(
            out, _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(offsets)), base));
    } while (SF_UNLIKELY(out + 16 < end));
    return end;
}

AVX512 SF_ALWAYS_INLINE uint64_t first_bits(uint32_t count)
{
    return _bzhi_u64(UINT64_MAX, (uint32_t)sf_min(count, 64));
}

AVX512 SF_ALWAYS_INLINE size_t split_words(const char *text, uint32_t start, uint32_t end,
                                           uint32_t *positions, position_store *store)
{
    /* Each white-space byte has its own low nibble, so it alone finds itself in this table. */
    const __m512i table = _mm512_broadcast_i32x4(
        _mm_setr_epi8(' ', 0, 0, 0, 0, 0, 0, 0, 0, '\t', '\n', '\v', '\f', '\r', 0, 0));
    uint32_t *out = positions + 1;
    uint64_t before = 0;
    *positions = start - 1;
    for (uint64_t at = start; at <= end; at += 64) {
        __m512i bytes = _mm512_loadu_si512(text + at);
        uint64_t found = _mm512_cmpeq_epi8_mask(_mm512_shuffle_epi8(table, bytes), bytes) &
                         first_bits((uint32_t)(end - at + 1));
        if (SF_UNLIKELY(found & (found << 1 | before >> 63)))
            return 0;
        before = found;
        out = store(out, (uint32_t)at, found);
    }
    return (size_t)(out - positions - 1);
}

AVX512 SF_ALWAYS_INLINE size_t split_cells(const char *text, uint32_t start, uint32_t end,
                                           char delimiter, uint32_t *positions, sf_row_marks *marks,
                                           position_store *store)
{
    uint32_t *out = positions + 1;
    sf_row_marks seen = {0};
    *positions = start - 1;
    for (uint32_t at = start; at < end; at += 64) {
        __m512i bytes = _mm512_loadu_si512(text + at), space = _mm512_set1_epi8(' ');
        uint64_t inside = first_bits(end - at);
        uint64_t found = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(delimiter)) & inside;
        uint64_t quotes = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8('"')) & inside;
        uint64_t low = _mm512_cmple_epu8_mask(bytes, space) & inside;
        if (quotes | seen.quotes | (low & ~found)) {
            uint64_t spaces = _mm512_cmpeq_epi8_mask(bytes, space) & inside;
            found = sf_unquoted_delimiters((sf_byte_classes){found, quotes, spaces, low}, &seen);
        }
        out = store(out, at, found);
    }
    *out = end;
    *marks = seen;
    return (size_t)(out - positions);
}

AVX512 size_t sf_avx512_split_words(const char *text, uint32_t start, uint32_t end,
                                    uint32_t *positions)
{
    return split_words(text, start, end, positions, compress_words);
}

AVX512 size_t sf_avx512_split_cells(const char *text, uint32_t start, uint32_t end, char delimiter,
                                    uint32_t *positions, sf_row_marks *marks)
{
    return split_cells(text, start, end, delimiter, positions, marks, compress_words);
}

VBMI2 size_t sf_vbmi2_split_words(const char *text, uint32_t start, uint32_t end,
                                  uint32_t *positions)
{
    return split_words(text, start, end, positions, compress_bytes);
}

VBMI2 size_t sf_vbmi2_split_cells(const char *text, uint32_t start, uint32_t end, char delimiter,
                                  uint32_t *positions, sf_row_marks *marks)
{
    return split_cells(text, start, end, delimiter, positions, marks, compress_bytes);
}

#endif
