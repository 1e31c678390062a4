/* Where lengths vary, a record must be walked from its start, and may hold hundreds of fields. It
 * is walked a strip of fields at a time, for many records: that reads a few neighbouring lines of
 * each, and writes to few enough columns at once that their places stay in registers. */
#include "pack/transpose.h"
#include "pack/values.h"

enum {
    TILE = 512, /* records: their pages stay in the TLB from strip to strip */
    STRIP = 6,
    AHEAD = 16,        /* records */
    WRITE_AHEAD = 256, /* bytes */
};

typedef struct {
    size_t first, count;
    const char *const *records;
    const char *at[TILE + AHEAD];       /* the first field that has not been walked */
    uint32_t lengths[STRIP][TILE + 16]; /* padded, or the rows would share cache sets */
} tile;

/* Neighbouring fields whose values have the same sizes. */
typedef struct {
    uint32_t first, count, varying;
    size_t in, out;
    size_t mean_bytes; /* in a record */
} strip;

SF_VECTORIZED void sf_sum_lengths(const sf_block *layout, const char *const *records,
                                  uint32_t count, uint64_t *restrict totals)
{
    uint32_t varying = layout->varying;
    for (uint32_t row = 0; row < count; row++) {
        sf_prefetch(records[sf_min(row + AHEAD, count - 1)], layout->values_at);
        const char *record = records[row];
        if (layout->length_bytes == 1)
            for (uint32_t i = 0; i < varying; i++)
                totals[i] += sf_stored_length(record, i, 1);
        else
            for (uint32_t i = 0; i < varying; i++)
                totals[i] += sf_stored_length(record, i, 4);
    }
}

static inline strip strip_from(const sf_transposition *work, uint32_t first)
{
    strip fields = {
        first, 0, 0, sf_block_value_bytes(work->layout, first), work->moves[first].out_bytes, 0};
    size_t values = 0;
    for (uint32_t field = first; field < work->move_count && fields.count < STRIP; field++) {
        if (work->moves[field].out_bytes != fields.out ||
            sf_block_value_bytes(work->layout, field) != fields.in)
            break;
        values += work->moves[field].values;
        fields.varying += work->moves[field].code < 0;
        fields.count++;
    }
    fields.mean_bytes = values * fields.in / work->count;
    return fields;
}

static inline size_t length_of(const sf_transposition *work, const char *record, int32_t code)
{
    return code >= 0 ? (uint32_t)code
                     : sf_stored_length(record, (uint32_t)~code, work->layout->length_bytes);
}

/* With `plain`, the strip is full and its lengths are neighbouring bytes. */
SF_SPECIALIZED void move_values(const sf_transposition *work, strip fields, tile *rows, bool plain,
                                size_t in, size_t out)
{
    const sf_move *moves = work->moves + fields.first;
    const char *const *records = rows->records;
    size_t width = plain ? STRIP : fields.count, nth = (uint32_t)~moves->code;
    char *to[STRIP];
    const char *end[STRIP];
    for (size_t i = 0; i < width; i++) {
        to[i] = work->data + moves[i].values_at + work->written[fields.first + i] * out;
        end[i] = work->data + moves[i].values_at + moves[i].values * out;
    }
    for (size_t row = 0, count = rows->count; row < count; row++) {
        sf_prefetch(rows->at[row + AHEAD], fields.mean_bytes + SF_CACHE_LINE);
        __builtin_prefetch(records[sf_min(row + AHEAD, count - 1)] + (moves->code < 0 ? nth : 0));
        const char *from = rows->at[row], *record = records[row];
#pragma GCC unroll 16
        for (size_t i = 0; i < width; i++) {
            size_t length =
                plain ? (uint8_t)record[nth + i] : length_of(work, record, moves[i].code);
            rows->lengths[i][row] = (uint32_t)length;
            __builtin_prefetch(to[i] + WRITE_AHEAD);
            sf_copy_list(to[i], end[i], from, length, in, out);
            to[i] += length * out;
            from += length * in;
        }
        rows->at[row] = from;
    }
}

SF_SPECIALIZED void write_lengths_and_offsets(const sf_transposition *work, uint32_t field,
                                              const uint32_t *restrict lengths, const tile *rows)
{
    const sf_move *move = &work->moves[field];
    size_t count = rows->count;
    uint32_t total = work->written[field];
    if (move->offsets_at == SF_ABSENT) {
        work->written[field] += (uint32_t)count * (uint32_t)move->code;
        return;
    }
    int64_t *offsets = (int64_t *)(work->data + move->offsets_at) + rows->first + 1;
    int32_t *out = (int32_t *)(work->data + move->lengths_at) + rows->first;
    size_t row = 0;
    for (const sf_u32x4 *in = (const sf_u32x4 *)lengths; row + 4 <= count; row += 4, in++) {
        sf_u32x4 sums = *(sf_u32x4 *)(out + row) = *in;
        sums += (sf_u32x4){0, sums[0], sums[1], sums[2]};
        sums += (sf_u32x4){0, 0, sums[0], sums[1]};
        sf_u32x4 ends = sums + total;
        *(sf_u64x4 *)(offsets + row) = SF_WIDEN(ends);
        total += sums[3];
    }
    for (; row < count; row++) {
        out[row] = (int32_t)lengths[row];
        offsets[row] = total += lengths[row];
    }
    work->written[field] = total;
}

SF_SPECIALIZED void walk_strip(const sf_transposition *work, strip fields, tile *rows)
{
    const sf_move *moves = work->moves + fields.first;
    if (!fields.out) {
        for (size_t row = 0; row < rows->count; row++)
            for (uint32_t i = 0; i < fields.count; i++)
                rows->at[row] += length_of(work, rows->records[row], moves[i].code) * fields.in;
        return;
    }
    if (fields.count == STRIP && fields.varying == STRIP && work->layout->length_bytes == 1)
        SF_FOR_SIZES(fields.in, fields.out, move_values, work, fields, rows, true);
    else
        SF_FOR_SIZES(fields.in, fields.out, move_values, work, fields, rows, false);
    for (uint32_t i = 0; i < fields.count; i++)
        write_lengths_and_offsets(work, fields.first + i, rows->lengths[i], rows);
}

SF_VECTORIZED void sf_transpose_varying(const sf_transposition *work)
{
    for (uint32_t field = 0; field < work->move_count; field++)
        if (work->moves[field].offsets_at != SF_ABSENT)
            *(int64_t *)(work->data + work->moves[field].offsets_at) = 0;

    tile rows;
    for (rows.first = 0; rows.first < work->count; rows.first += TILE) {
        rows.count = sf_min(TILE, work->count - rows.first);
        rows.records = work->records + rows.first;
        for (size_t row = 0; row < rows.count + AHEAD; row++)
            rows.at[row] = rows.records[sf_min(row, rows.count - 1)] + work->layout->values_at;
        for (uint32_t field = 0; field < work->move_count;) {
            strip fields = strip_from(work, field);
            walk_strip(work, fields, &rows);
            field += fields.count;
        }
    }
}
