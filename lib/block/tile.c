#include "block/tile.h"

#include <stdlib.h>

#include "base/interleave.h"

#define BURST 16            /* values that are copied at once, or one vector if that is more */
#define PREFETCH_BYTES 4096 /* ahead of the stores: the CPU's own prefetcher stops at each page */

_Static_assert(BURST * sizeof(uint64_t) <= SF_TILE_SLACK &&
                   sizeof(sf_u8x32) <= SF_RESERVATION_SLACK,
               "a burst stays within the slack");

typedef uint32_t id_half __attribute__((may_alias));

void sf_tile_free(sf_tile *self)
{
    free(self->values.at);
    free(self->counts.at);
    free(self->fields.at);
}

/* AVX2 has a maximum of 32 bits but none of 64, so the ids' halves are tried first. */
SF_ALWAYS_INLINE uint64_t largest_of(const uint64_t *ids, size_t count)
{
    uint64_t bits = 0, largest = 0;
    for (size_t i = 0; i < count; i++)
        bits |= ids[i];
    if (bits <= UINT32_MAX) {
        uint32_t most = 0;
        for (const id_half *half = (const id_half *)ids, *end = half + 2 * count; half < end;
             half++)
            most = *half > most ? *half : most;
        return most;
    }
    for (size_t i = 0; i < count; i++)
        largest = sf_max(largest, ids[i]);
    return largest;
}

SF_TARGET_CLONES bool sf_tile_survey(const sf_tile *self, size_t sums[SF_KINDS], uint64_t *largest)
{
    uint64_t bits = 0;
    size_t column = 0;
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        sums[kind] = 0;
        for (size_t end = column + self->count[kind]; column < end; column++) {
            const uint32_t *counts = self->counts.at[column];
            size_t count = counts ? 0 : self->rows;
            for (size_t row = 0; counts && row < self->rows; row++)
                count += counts[row];
            sums[kind] += count;
            if (kind != SF_IDS)
                continue;
            uint64_t most = largest_of((const uint64_t *)self->values.at[column], count);
            largest[self->fields.at[column]] = sf_max(largest[self->fields.at[column]], most);
            bits |= most;
        }
    }
    return bits <= UINT32_MAX;
}

/* What all rows share is written once and copied, and the lists' counts are added to that. */
SF_TARGET_CLONES void sf_tile_write_lengths(const sf_tile *self, size_t rows, size_t field_count,
                                            const sf_reservation *reserved)
{
    uint32_t *restrict lengths = reserved->lengths;
    sf_totals *restrict totals = reserved->totals;
    memset(lengths, 0, field_count * sizeof *lengths);
    *totals = (sf_totals){0};
    size_t column = 0;
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        uint32_t singles = 0;
        for (size_t end = column + self->count[kind]; column < end; column++) {
            lengths[self->fields.at[column]] += !self->counts.at[column];
            singles += !self->counts.at[column];
        }
        totals->of[kind] = singles;
    }
    for (size_t row = 1; row < rows; row++) {
        memcpy(lengths + row * field_count, lengths, field_count * sizeof *lengths);
        totals[row] = *totals;
    }
    column = 0;
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        for (size_t end = column + self->count[kind]; column < end; column++) {
            const uint32_t *counts = self->counts.at[column];
            for (size_t row = 0, field = self->fields.at[column]; counts && row < rows; row++) {
                lengths[row * field_count + field] += counts[row];
                totals[row].of[kind] += counts[row];
            }
        }
    }
}

/* A list is copied in bursts, so that a short one's length decides no branch. Going row by row lets
 * the next list overwrite what spills. */
SF_ALWAYS_INLINE void write_kind(sf_tile *self, sf_kind kind, size_t first, size_t bytes,
                                 char *restrict out)
{
    const char **values = self->values.at + first;
    const uint32_t *const *counts = self->counts.at + first;
    size_t columns = self->count[kind], rows = self->rows,
           burst = sf_max(BURST * bytes, sizeof(sf_u8x32));
    if (self->are_single[kind]) {
        sf_interleave(values, columns, rows, bytes, out);
        return;
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            const char *from = values[column];
            if (!counts[column]) {
                memcpy(out, from + row * bytes, bytes);
                out += bytes;
                continue;
            }
            __builtin_prefetch(out + PREFETCH_BYTES, 1);
            size_t size = counts[column][row] * bytes;
            for (size_t done = 0; done < burst; done += sizeof(sf_u8x32))
                *(sf_u8x32 *)(out + done) = *(const sf_u8x32 *)(from + done);
            if (SF_UNLIKELY(size > burst))
                memcpy(out, from, size);
            values[column] = from + size;
            out += size;
        }
    }
}

SF_TARGET_CLONES void sf_tile_write_values(sf_tile *self, const sf_reservation *reserved)
{
    size_t ids = self->count[SF_IDS];
    write_kind(self, SF_IDS, 0, sizeof(uint64_t), (char *)reserved->ids);
    write_kind(self, SF_FLOATS, ids, sizeof(float), (char *)reserved->floats);
    write_kind(self, SF_TEXT, ids + self->count[SF_FLOATS], 1, reserved->text);
}
