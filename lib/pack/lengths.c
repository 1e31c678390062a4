#include "pack/lengths.h"

#include "pack/values.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    PREFETCH_AHEAD = 16, /* records */
    SIDE = 16,           /* of a square of bytes that is transposed in registers */
};

SF_TARGET_CLONES void sf_sum_lengths(const sf_block *layout, const char *const *records,
                                     uint32_t count, uint64_t *restrict totals)
{
    uint32_t varying = layout->varying;
    for (uint32_t row = 0; row < count; row++) {
        sf_prefetch(records[sf_min(row + PREFETCH_AHEAD, count - 1)], layout->values_at);
        const char *record = records[row];
        if (layout->length_bytes == 1)
            for (uint32_t i = 0; i < varying; i++)
                totals[i] += sf_stored_length(record, i, 1);
        else
            for (uint32_t i = 0; i < varying; i++)
                totals[i] += sf_stored_length(record, i, 4);
    }
}

uint32_t sf_matrix_length_bytes(const sf_block *layout, uint32_t fields)
{
    for (uint32_t field = 0; field < fields; field++)
        if (sf_block_codes(layout)[field] > UINT8_MAX)
            return 4;
    return layout->length_bytes;
}

/* Byte `nth + i` of each of SIDE records goes to to[i] + row. */
SF_ALWAYS_INLINE void transpose_square(const char *const records[SIDE], size_t nth,
                                       char *const to[SIDE], size_t row)
{
#ifdef __SSE2__
    __m128i lines[SIDE], mixed[SIDE];
    for (size_t i = 0; i < SIDE; i++)
        lines[i] = _mm_loadu_si128((const __m128i *)(records[i] + nth));
#pragma GCC unroll 4
    for (int shuffle = 0; shuffle < 4; shuffle++) { /* four perfect shuffles are a transposition */
        for (size_t i = 0; i < SIDE / 2; i++) {
            mixed[2 * i] = _mm_unpacklo_epi8(lines[i], lines[i + SIDE / 2]);
            mixed[2 * i + 1] = _mm_unpackhi_epi8(lines[i], lines[i + SIDE / 2]);
        }
        for (size_t i = 0; i < SIDE; i++)
            lines[i] = mixed[i];
    }
    for (size_t i = 0; i < SIDE; i++)
        _mm_storeu_si128((__m128i *)(to[i] + row), lines[i]);
#else
    for (size_t i = 0; i < SIDE; i++)
        for (size_t j = 0; j < SIDE; j++)
            to[i][row + j] = records[j][nth + i];
#endif
}

SF_TARGET_CLONES static void transpose_bytes(const int32_t *codes, uint32_t fields,
                                             const char *const *records, size_t count, char *matrix)
{
    char unwanted[SF_TILE_PITCH];
    const char *last[SIDE];
    size_t whole = count - count % SIDE;
    for (size_t i = 0; i < SIDE; i++)
        last[i] = records[sf_min(whole + i, count - 1)];

    for (size_t field = 0, nth = 0; field < fields; nth += SIDE) {
        char *to[SIDE];
        size_t found = 0;
        for (; field < fields && found < SIDE; field++) {
            if (codes[field] < 0)
                to[found++] = matrix + field * SF_TILE_PITCH;
            else
                memset(matrix + field * SF_TILE_PITCH, codes[field], count);
        }
        for (size_t i = found; i < SIDE; i++)
            to[i] = unwanted;
        for (size_t row = 0; found && row < count; row += SIDE)
            transpose_square(row < whole ? records + row : last, nth, to, row);
    }
}

void sf_transpose_lengths(const sf_block *layout, uint32_t fields, const char *const *records,
                          size_t count, char *matrix)
{
    if (sf_matrix_length_bytes(layout, fields) == 1) {
        transpose_bytes(sf_block_codes(layout), fields, records, count, matrix);
        return;
    }
    for (size_t row = 0; row < count; row++)
        for (uint32_t field = 0; field < fields; field++)
            ((uint32_t *)matrix)[(size_t)field * SF_TILE_PITCH + row] =
                sf_block_length(layout, records[row], field);
}
