/* Records are taken a tile at a time, and the tile a field at a time: the tile stays in cache
 * while each column gets a run of whole lines. Meanwhile the next tile is prefetched, a little for
 * each field, so that memory and the processor work at once. */
#include "pack/transpose.h"

#include <string.h>

enum {
    TILE = 64,
    BURST = 8, /* values that one fixed-size move copies */
    LENGTHS_AHEAD = 8,
};

typedef uint32_t narrow_four __attribute__((vector_size(16), aligned(4), may_alias));
typedef uint64_t wide_four __attribute__((vector_size(32), aligned(8), may_alias));

typedef struct {
    const char *const *records;
    uint32_t first, count;
    const char *at[TILE]; /* past the last varying field that has been moved */
    size_t skip;          /* bytes of fixed fields since then */
} tile;

SF_VECTORIZED void sf_sum_lengths(const sf_block *layout, const char *const *records,
                                  uint32_t count, uint64_t *restrict totals)
{
    uint32_t varying = layout->varying, bytes = layout->values_at;
    for (uint32_t row = 0; row < count; row++) {
        const char *ahead = records[sf_min(row + LENGTHS_AHEAD, count - 1)];
        for (uint32_t line = 0; line < bytes; line += SF_CACHE_LINE)
            __builtin_prefetch(ahead + line);
        const char *record = records[row];
        if (layout->length_bytes == 1)
            for (uint32_t i = 0; i < varying; i++)
                totals[i] += sf_stored_length(record, i, 1);
        else
            for (uint32_t i = 0; i < varying; i++)
                totals[i] += sf_stored_length(record, i, 4);
    }
}

/* ---- Values: `in` and `out` are their sizes in bytes, and always constants ---- */

SF_SPECIALIZED void copy_one(char *to, const char *from, size_t in, size_t out)
{
    uint64_t value = 0;
    memcpy(&value, from, in);
    memcpy(to, &value, out);
}

SF_SPECIALIZED void copy_four(char *to, const char *from, size_t in, size_t out)
{
    if (in == 1)
        memcpy(to, from, 4);
    else if (in == 4 && out == 4)
        *(narrow_four *)to = *(const narrow_four *)from;
    else if (in == 8 && out == 8)
        *(wide_four *)to = *(const wide_four *)from;
    else if (in == 4)
        *(wide_four *)to = __builtin_convertvector(*(const narrow_four *)from, wide_four);
    else
        *(narrow_four *)to = __builtin_convertvector(*(const wide_four *)from, narrow_four);
}

/* Copies whole bursts, so that a list's length rarely decides a branch; the next list overwrites
 * the excess. Only near `end`, where another column begins, is it exact. */
SF_SPECIALIZED void copy_list(char *to, const char *end, const char *from, size_t length, size_t in,
                              size_t out)
{
    if (SF_UNLIKELY((length + BURST) * out > (size_t)(end - to))) {
        for (size_t i = 0; i < length; i++)
            copy_one(to + i * out, from + i * in, in, out);
        return;
    }
    size_t done = 0;
    do {
        copy_four(to + done * out, from + done * in, in, out);
        copy_four(to + (done + 4) * out, from + (done + 4) * in, in, out);
        done += BURST;
    } while (done < length);
}

SF_SPECIALIZED void move_fixed(const tile *rows, const sf_move *move, size_t length, char *data,
                               size_t in, size_t out)
{
    char *to = data + move->values_at + rows->first * length * out;
    const char *end = data + move->values_at + move->values * out;
    size_t skip = rows->skip, count = rows->count;
    if (length == 1) {
#pragma GCC unroll 8
        for (size_t row = 0; row < count; row++)
            copy_one(to + row * out, rows->at[row] + skip, in, out);
    } else {
        for (size_t row = 0; row < count; row++, to += length * out)
            copy_list(to, end, rows->at[row] + skip, length, in, out);
    }
}

SF_SPECIALIZED void move_varying(tile *rows, const sf_move *move, uint32_t nth,
                                 uint32_t length_bytes, uint32_t *written, char *data, size_t in,
                                 size_t out)
{
    char *values = data + move->values_at;
    const char *end = values + move->values * out, *const *records = rows->records;
    int32_t *lengths = (int32_t *)(data + move->lengths_at) + rows->first;
    int64_t *offsets = (int64_t *)(data + move->offsets_at) + rows->first + 1;
    size_t total = *written, skip = rows->skip, count = rows->count;
    for (size_t row = 0; row < count; row++) {
        size_t length = sf_stored_length(records[row], nth, length_bytes);
        const char *from = rows->at[row] + skip;
        rows->at[row] = from + length * in;
        copy_list(values + total * out, end, from, length, in, out);
        total += length;
        lengths[row] = (int32_t)length;
        offsets[row] = (int64_t)total;
    }
    *written = (uint32_t)total;
}

SF_SPECIALIZED void move_field(const sf_transposition *work, tile *rows, uint32_t field,
                               int32_t code, size_t in, size_t out)
{
    const sf_move *move = &work->moves[field];
    if (code >= 0)
        move_fixed(rows, move, (size_t)code, work->data, in, out);
    else if (work->layout->length_bytes == 1)
        move_varying(rows, move, (uint32_t)~code, 1, &work->written[field], work->data, in, out);
    else
        move_varying(rows, move, (uint32_t)~code, 4, &work->written[field], work->data, in, out);
}

SF_SPECIALIZED void pass_field(const sf_transposition *work, tile *rows, uint32_t field)
{
    const sf_block *layout = work->layout;
    int32_t code = work->moves[field].code;
    size_t in = sf_block_value_bytes(layout, field), out = work->moves[field].out_bytes;
    if (out == 8 && in == 4)
        move_field(work, rows, field, code, 4, 8);
    else if (out == 8)
        move_field(work, rows, field, code, 8, 8);
    else if (out == 4 && in == 4)
        move_field(work, rows, field, code, 4, 4);
    else if (out == 4)
        move_field(work, rows, field, code, 8, 4);
    else if (out == 1)
        move_field(work, rows, field, code, 1, 1);
    else
        for (uint32_t row = 0; code < 0 && row < rows->count; row++)
            rows->at[row] += rows->skip + in * sf_stored_length(rows->records[row], (uint32_t)~code,
                                                                layout->length_bytes);
    rows->skip = code < 0 ? 0 : rows->skip + (size_t)code * in;
}

/* ---- The whole batch ---- */

/* The lengths and offsets of a sparse slot that never varies owe nothing to the records. */
SF_SPECIALIZED void write_regular_parts(const sf_transposition *work, uint32_t field)
{
    const sf_move *move = &work->moves[field];
    int32_t code = move->code;
    if (move->offsets_at == SF_ABSENT)
        return;
    int32_t *lengths = (int32_t *)(work->data + move->lengths_at);
    int64_t *offsets = (int64_t *)(work->data + move->offsets_at), total = 0;
    size_t count = code < 0 ? 0 : work->count;
    for (size_t row = 0; row < count; row++)
        lengths[row] = code;
    for (size_t row = 0; row <= count; row++, total += code)
        offsets[row] = total;
}

/* How much of an average record the moves reach. */
static size_t bytes_to_prefetch(const sf_transposition *work)
{
    size_t bytes = 0;
    for (uint32_t field = 0; field < work->move_count; field++)
        bytes += (size_t)work->moves[field].values * sf_block_value_bytes(work->layout, field);
    return work->layout->values_at + bytes / sf_max(work->count, 1);
}

SF_VECTORIZED void sf_transpose(const sf_transposition *work)
{
    size_t record_bytes = bytes_to_prefetch(work);
    uint32_t fields = work->move_count;
    for (uint32_t first = 0; first < work->count; first += TILE) {
        tile rows;
        rows.records = work->records + first;
        rows.first = first;
        rows.count = (uint32_t)sf_min(TILE, work->count - first);
        rows.skip = work->layout->values_at;
        memcpy(rows.at, rows.records, rows.count * sizeof *rows.at);

        uint32_t coming = (uint32_t)sf_min(TILE, work->count - first - rows.count), fetched = 0;
        for (uint32_t field = 0; field < fields; field++) {
            for (; fetched * fields < (field + 1) * coming; fetched++) {
                const char *record = rows.records[TILE + fetched];
                for (size_t line = 0; line < record_bytes; line += SF_CACHE_LINE)
                    __builtin_prefetch(record + line, 0, 2);
                __builtin_prefetch(record + record_bytes - 1, 0, 2);
            }
            pass_field(work, &rows, field);
        }
    }
    for (uint32_t field = 0; field < fields; field++)
        write_regular_parts(work, field);
}
