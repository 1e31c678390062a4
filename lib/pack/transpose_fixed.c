/* The transposition for records of a fixed layout, with loop tiling. Records are taken a tile at a
 * time, and the tile a field at a time: the tile stays in L1 while each column gets whole cache
 * lines. Each field also prefetches a part of the next tile, and the lines that it will write next,
 * so that memory and the processor work at once. */
#include "pack/transpose.h"
#include "pack/values.h"
#include "simd/simd.h"

enum {
    TILE = SF_TRANSPOSED_ROWS,
    WRITE_AHEAD = 512 /* bytes; beyond them the hardware prefetcher takes over */
};

/* `at` is where the field lies in a record. */
SF_ALWAYS_INLINE void copy_tile(const sf_transposition *work, const sf_field_copy *copy,
                                size_t first, size_t count, size_t at, size_t in, size_t out)
{
    const char *const *records = work->records + first;
    size_t length = (size_t)copy->code;
    char *values = work->data + copy->values_at, *to = values + first * length * out;
    const char *limit = sf_burst_limit(values, copy->values, out);
    if (work->count == 1) { /* as in serving */
        for (size_t i = 0; i < length; i++)
            sf_copy_one(to + i * out, records[0] + at + i * in, in, out);
        return;
    }
    sf_prefetch(to + TILE * length * out, sf_min(TILE * length * out, WRITE_AHEAD));
    if (length == 1 && count == TILE) {
#pragma GCC unroll 32
        for (size_t row = 0; row < TILE; row++)
            sf_copy_one(to + row * out, records[row] + at, in, out);
    } else {
        for (size_t row = 0; row < count; row++, to += length * out)
            sf_copy_list(to, limit, records[row] + at, length, in, out);
    }
}

/* Whether the vector kernel can take four fields from this one on: each is one 32-bit word. */
SF_ALWAYS_INLINE bool are_four_words(const sf_transposition *work, const sf_block *layout,
                                     uint32_t field)
{
    const sf_field_copy *four = work->copies + field;
    if (field + 4 > work->copy_count || !four->out_bytes ||
        sf_block_value_bytes(layout, field) != 4 || sf_block_value_bytes(layout, field + 3) != 4)
        return false;
    bool are_alike = true;
    for (size_t i = 0; i < 4; i++)
        are_alike &= (four[i].code == 1) & (four[i].out_bytes == four->out_bytes);
    return are_alike;
}

SF_ALWAYS_INLINE void copy_four_words(const sf_simd_ops *simd, const sf_transposition *work,
                                      const sf_field_copy *four, size_t first, size_t at)
{
    size_t out = four->out_bytes;
    char *columns[4];
    for (size_t i = 0; i < 4; i++) {
        columns[i] = work->data + four[i].values_at + first * out;
        sf_prefetch(columns[i] + TILE * out, TILE * out);
    }
    simd->transpose(work->records + first, at, columns, out == 8);
}

SF_ALWAYS_INLINE void write_lengths_and_offsets(const sf_transposition *work,
                                                const sf_field_copy *copy)
{
    const uint64_t lengths_at = copy->lengths_at, offsets_at = copy->offsets_at;
    const int32_t length = copy->code;
    const size_t count = work->count;
    for (size_t row = 0; lengths_at != SF_ABSENT && row < count; row++)
        ((int32_t *)(work->data + lengths_at))[row] = length;
    int64_t total = 0;
    for (size_t row = 0; offsets_at != SF_ABSENT && row <= count; row++, total += length)
        ((int64_t *)(work->data + offsets_at))[row] = total;
}

SF_TARGET_CLONES void sf_transpose_fixed(const sf_transposition *argument)
{
    const sf_transposition work = *argument;
    const sf_block layout = *work.layout;
    const sf_simd_ops *simd = sf_simd_select(work.count < TILE);
    size_t fields = work.copy_count, wanted_bytes = 0;
    for (uint32_t field = 0; field < fields; field++)
        wanted_bytes += (size_t)work.copies[field].code * sf_block_value_bytes(&layout, field);

    for (size_t first = 0; first < work.count; first += TILE) {
        size_t count = sf_min(TILE, work.count - first), next_first = first + TILE;
        size_t next_count = next_first < work.count ? sf_min(TILE, work.count - next_first) : 0,
               fetched = 0;
        size_t at = 0;
        for (uint32_t field = 0; field < fields; field++) {
            for (; fetched * fields < (field + 1) * next_count; fetched++)
                sf_prefetch(work.records[next_first + fetched], wanted_bytes);
            const sf_field_copy *copy = &work.copies[field];
            size_t in = sf_block_value_bytes(&layout, field);
            if (simd->transpose && count == TILE && are_four_words(&work, &layout, field)) {
                copy_four_words(simd, &work, copy, first, at);
                field += 3;
                at += 4 * in;
                continue;
            }
            if (copy->out_bytes)
                SF_FOR_SIZES(in, copy->out_bytes, copy_tile, &work, copy, first, count, at);
            at += (size_t)copy->code * in;
        }
    }
    for (uint32_t field = 0; field < fields; field++)
        write_lengths_and_offsets(&work, &work.copies[field]);
}
