/* The transposition for records of a fixed layout, with loop tiling. Records are taken a tile at a
 * time, and the tile a field at a time: the tile stays in L1 while each column gets whole cache
 * lines. Each field also prefetches a part of the next tile, and the lines that it will write next,
 * so that memory and the processor work at once. */
#include "pack/transpose.h"
#include "pack/values.h"

enum {
    TILE = 32,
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

SF_ALWAYS_INLINE void write_lengths_and_offsets(const sf_transposition *work,
                                                const sf_field_copy *copy)
{
    int32_t *lengths = (int32_t *)(work->data + copy->lengths_at), length = copy->code;
    int64_t *offsets = (int64_t *)(work->data + copy->offsets_at), total = 0;
    size_t count = work->count;
    for (size_t row = 0; row < count; row++)
        lengths[row] = length;
    for (size_t row = 0; row <= count; row++, total += length)
        offsets[row] = total;
}

SF_TARGET_CLONES void sf_transpose_fixed(const sf_transposition *argument)
{
    const sf_transposition work = *argument;
    const sf_block layout = *work.layout;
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
            if (copy->out_bytes)
                SF_FOR_SIZES(in, copy->out_bytes, copy_tile, &work, copy, first, count, at);
            at += (size_t)copy->code * in;
        }
    }
    for (uint32_t field = 0; field < fields; field++)
        if (work.copies[field].offsets_at != SF_ABSENT)
            write_lengths_and_offsets(&work, &work.copies[field]);
}
