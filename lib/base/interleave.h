/* Columns to rows: a matrix transposition in tiles of 4 by 4, each done in registers. Rows are
 * finished four at a time, so the stores move on through memory as the prefetcher expects. */
#pragma once

#include <string.h>

#include "base/vector_types.h"

#if defined(__clang__) || __GNUC__ >= 12
#define SF_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SF_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

#define SF_TRANSPOSE_TILE(four, columns, at, out, stride)                                          \
    do {                                                                                           \
        four a = *(const four *)((columns)[0] + (at)), b = *(const four *)((columns)[1] + (at));   \
        four c = *(const four *)((columns)[2] + (at)), d = *(const four *)((columns)[3] + (at));   \
        four ab_even = SF_SHUFFLE(a, b, 0, 4, 2, 6), ab_odd = SF_SHUFFLE(a, b, 1, 5, 3, 7);        \
        four cd_even = SF_SHUFFLE(c, d, 0, 4, 2, 6), cd_odd = SF_SHUFFLE(c, d, 1, 5, 3, 7);        \
        *(four *)(out) = SF_SHUFFLE(ab_even, cd_even, 0, 1, 4, 5);                                 \
        *(four *)((out) + (stride)) = SF_SHUFFLE(ab_odd, cd_odd, 0, 1, 4, 5);                      \
        *(four *)((out) + 2 * (stride)) = SF_SHUFFLE(ab_even, cd_even, 2, 3, 6, 7);                \
        *(four *)((out) + 3 * (stride)) = SF_SHUFFLE(ab_odd, cd_odd, 2, 3, 6, 7);                  \
    } while (0)

/* Two columns of values below 2^32 make one column of pairs, which halves the shuffles. */
SF_ALWAYS_INLINE void sf_transpose_narrowing(const char *const *columns, size_t at, char *out,
                                             size_t stride)
{
    sf_u64x4 a = *(const sf_u64x4 *)(columns[0] + at), b = *(const sf_u64x4 *)(columns[1] + at);
    sf_u64x4 c = *(const sf_u64x4 *)(columns[2] + at), d = *(const sf_u64x4 *)(columns[3] + at);
    sf_u64x4 ab = a | b << 32, cd = c | d << 32;
    sf_u64x4 even = SF_SHUFFLE(ab, cd, 0, 4, 2, 6), odd = SF_SHUFFLE(ab, cd, 1, 5, 3, 7);
    *(sf_u64x2 *)out = (sf_u64x2){even[0], even[1]};
    *(sf_u64x2 *)(out + stride) = (sf_u64x2){odd[0], odd[1]};
    *(sf_u64x2 *)(out + 2 * stride) = (sf_u64x2){even[2], even[3]};
    *(sf_u64x2 *)(out + 3 * stride) = (sf_u64x2){odd[2], odd[3]};
}

/* Writes `rows` rows of `count` values, `stride` bytes apart. A value takes `bytes` in its column
 * and `out_bytes` in its row: as many, or 4 for 8 if all values fit. */
SF_ALWAYS_INLINE void sf_interleave_strided(const char *const *columns, size_t count, size_t rows,
                                            size_t bytes, size_t out_bytes, size_t stride,
                                            char *out)
{
    size_t row = 0;
    for (; bytes >= 4 && count >= 4 && row + 4 <= rows; row += 4) {
        for (size_t next = 0; next < count; next += 4) {
            size_t first = sf_min(next, count - 4); /* the last tile overlaps the one before */
            char *to = out + row * stride + first * out_bytes;
            if (out_bytes < bytes)
                sf_transpose_narrowing(columns + first, row * bytes, to, stride);
            else if (bytes == 8)
                SF_TRANSPOSE_TILE(sf_u64x4, columns + first, row * bytes, to, stride);
            else
                SF_TRANSPOSE_TILE(sf_u32x4, columns + first, row * bytes, to, stride);
        }
    }
    for (size_t column = 0; row < rows && column < count; column++)
        for (size_t rest = row; rest < rows; rest++)
            memcpy(out + rest * stride + column * out_bytes, columns[column] + rest * bytes,
                   out_bytes);
}

/* The same, end to end and at one width. */
SF_ALWAYS_INLINE void sf_interleave(const char *const *columns, size_t count, size_t rows,
                                    size_t bytes, char *out)
{
    sf_interleave_strided(columns, count, rows, bytes, bytes, count * bytes, out);
}
