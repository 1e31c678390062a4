/* The transposition for records whose lengths vary. Such a record must be walked from its start,
 * and may hold hundreds of fields. A tile of records is walked a strip of fields at a time: that
 * reads a few adjacent cache lines of each record, and writes so few columns at once that their
 * pointers stay in registers. Stores limit the loop's speed, so it stores nothing but values. */
#include "pack/lengths.h"
#include "pack/transpose.h"
#include "pack/values.h"

enum {
    STRIP = 4,
    WRITE_AHEAD = 256,   /* bytes */
    PREFETCH_AHEAD = 16, /* records */
};

typedef struct {
    size_t first, count;
    const char
        *at[SF_TILE_ROWS + PREFETCH_AHEAD]; /* each record's first field that has not been walked */
} tile;

/* Adjacent fields whose values have the same sizes. */
typedef struct {
    uint32_t first, count;
    size_t in, out;
    size_t mean_bytes; /* in a record */
} strip;

static inline strip strip_from(const sf_transposition *work, uint32_t first)
{
    strip fields = {.first = first,
                    .in = sf_block_value_bytes(work->layout, first),
                    .out = work->copies[first].out_bytes};
    size_t values = 0;
    for (uint32_t field = first; field < work->copy_count && fields.count < STRIP; field++) {
        if (work->copies[field].out_bytes != fields.out ||
            sf_block_value_bytes(work->layout, field) != fields.in)
            break;
        values += work->copies[field].values;
        fields.count++;
    }
    fields.mean_bytes = values * fields.in / work->count;
    return fields;
}

SF_ALWAYS_INLINE void copy_values(const sf_transposition *work, strip fields, tile *rows,
                                  size_t width, const char *lengths, uint32_t length_bytes,
                                  size_t in, size_t out)
{
    const sf_field_copy *copies = work->copies + fields.first;
    char *to[STRIP];
    const char *limit[STRIP];
    for (size_t i = 0; i < width; i++) {
        to[i] = work->data + copies[i].values_at + work->written[fields.first + i] * out;
        limit[i] = sf_burst_limit(work->data + copies[i].values_at, copies[i].values, out);
    }
    for (const char **at = rows->at, **end = at + rows->count; at < end;
         at++, lengths += length_bytes) {
        sf_prefetch(at[PREFETCH_AHEAD], fields.mean_bytes + SF_CACHE_LINE);
        const char *from = *at;
#pragma GCC unroll 8
        for (uint32_t i = 0; i < width; i++) {
            size_t length = sf_stored_length(lengths, i * SF_TILE_PITCH, length_bytes);
            __builtin_prefetch(to[i] + WRITE_AHEAD);
            sf_copy_list(to[i], limit[i], from, length, in, out);
            to[i] += length * out;
            from += length * in;
        }
        *at = from;
    }
}

SF_ALWAYS_INLINE void write_lengths_and_offsets(const sf_transposition *work, uint32_t field,
                                                const tile *rows, const char *lengths,
                                                uint32_t length_bytes)
{
    const sf_field_copy *copy = &work->copies[field];
    uint32_t count = (uint32_t)rows->count, total = work->written[field];
    uint32_t wide[SF_TILE_ROWS], unwanted[SF_TILE_ROWS], sum = 0;
    uint32_t *out = copy->lengths_at == SF_ABSENT
                        ? unwanted
                        : (uint32_t *)(work->data + copy->lengths_at) + rows->first;
    for (size_t row = 0; row < count; row++)
        sum += out[row] = wide[row] =
            length_bytes == 1 ? (uint8_t)lengths[row] : ((const uint32_t *)lengths)[row];
    work->written[field] += sum;
    if (copy->offsets_at == SF_ABSENT)
        return;

    int64_t *offsets = (int64_t *)(work->data + copy->offsets_at) + rows->first;
    size_t row = 0;
    sf_u32x4 before = {total, total, total, total};
    for (; row + 4 <= count; row += 4) {
        sf_u32x4 four = *(const sf_u32x4 *)(wide + row), sums = sf_running_sums(four);
        sf_u32x4 starts = before + sums - four;
        *(sf_u64x4 *)(offsets + row) = SF_WIDEN(starts);
        before += (sf_u32x4){sums[3], sums[3], sums[3], sums[3]};
    }
    for (total = before[0]; row < count; total += wide[row++])
        offsets[row] = total;
    offsets[count] = total;
}

SF_ALWAYS_INLINE void walk_strip(const sf_transposition *work, strip fields, tile *rows,
                                 uint32_t length_bytes)
{
    size_t pitch = (size_t)SF_TILE_PITCH * length_bytes;
    const char *lengths = work->matrix + fields.first * pitch;
    if (fields.out && fields.count == STRIP && length_bytes == 1)
        SF_FOR_SIZES(fields.in, fields.out, copy_values, work, fields, rows, STRIP, lengths, 1);
    else if (fields.out)
        SF_FOR_SIZES(fields.in, fields.out, copy_values, work, fields, rows, fields.count, lengths,
                     length_bytes);
    for (uint32_t i = 0; i < fields.count; i++, lengths += pitch) {
        if (fields.out)
            write_lengths_and_offsets(work, fields.first + i, rows, lengths, length_bytes);
        else
            for (uint32_t row = 0; row < rows->count; row++)
                rows->at[row] += sf_stored_length(lengths, row, length_bytes) * fields.in;
    }
}

SF_TARGET_CLONES void sf_transpose_varying(const sf_transposition *work)
{
    uint32_t length_bytes = sf_matrix_length_bytes(work->layout, work->copy_count);
    tile rows;
    for (rows.first = 0; rows.first < work->count; rows.first += SF_TILE_ROWS) {
        const char *const *records = work->records + rows.first;
        rows.count = sf_min(SF_TILE_ROWS, work->count - rows.first);
        sf_transpose_lengths(work->layout, work->copy_count, records, rows.count, work->matrix);
        for (size_t row = 0; row < rows.count + PREFETCH_AHEAD; row++)
            rows.at[row] = records[sf_min(row, rows.count - 1)] + work->layout->values_at;
        for (uint32_t field = 0; field < work->copy_count;) {
            strip fields = strip_from(work, field);
            if (length_bytes == 1)
                walk_strip(work, fields, &rows, 1);
            else
                walk_strip(work, fields, &rows, 4);
            field += fields.count;
        }
    }
}
