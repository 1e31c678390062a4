/* Turns timestamps, dates and ISO 8601 text into counts of a slot's unit. */
#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "transform/convert_internal.h"
#include "transform/iso8601.h"
#include "transform/list_items.h"

/* Times stay as they are if the slot has no unit, and the loader then compares the files' units. */
bool sf_convert_times(conversion *self)
{
    sf_cell_batch *batch = self->batch;
    sf_time_unit wanted = self->slot_mapping->unit;
    size_t binding = (size_t)(self->binding - batch->mapping->bindings.at);
    if (!wanted)
        return sf_parse_stats_add_units(batch->writer->stats, binding, (uint8_t)(1U << self->unit));
    if (!copy_cells(self))
        return false;
    for (size_t row = 0, nth = 0; row < batch->rows; row++) {
        for (size_t end = nth + sf_max(self->counts[row], self->least); nth < end; nth++) {
            int64_t given = (int64_t)self->cells.at[nth].whole, count;
            if (!sf_time_convert(given, self->unit, wanted, &count))
                sf_cell_batch_reject(batch, row, "%s: %" PRId64 " %s do not fit in 64 bits as %s",
                                     sf_binding_describe(batch, self->slot, self->binding).text,
                                     given, sf_time_unit_names[self->unit],
                                     sf_time_unit_names[wanted]);
            self->cells.at[nth].whole = (uint64_t)count;
        }
    }
    return true;
}

/* A whole number is taken to be in the slot's unit already. */
static sf_number parse_time(const conversion *self, sf_line text, int64_t *count)
{
    sf_number parsed = sf_parse_iso8601(text, self->slot_mapping->unit, count);
    if (parsed != SF_NUMBER_MALFORMED || text.start == text.end)
        return parsed;
    uint64_t whole = 0;
    parsed = sf_parse_whole(text.start, text.end, self->transforms->decimal_comma ? ',' : '.',
                            self->cells.exact_bits, &whole);
    *count = (int64_t)whole;
    return *count < 0 && *text.start != '-' ? SF_NUMBER_OUT_OF_RANGE : parsed;
}

static void reject_time(const conversion *self, size_t row, sf_line text, sf_number parsed)
{
    sf_binding_text where = sf_binding_describe(self->batch, self->slot, self->binding);
    const char *unit = sf_time_unit_names[self->slot_mapping->unit];
    char cell[64];
    sf_escape(cell, sizeof cell, text.start, (size_t)(text.end - text.start));
    if (parsed == SF_NUMBER_OUT_OF_RANGE)
        sf_cell_batch_reject(self->batch, row, "%s: '%s' does not fit in 64 bits as %s", where.text,
                             cell, unit);
    else
        sf_cell_batch_reject(self->batch, row,
                             "%s: '%s' is not a time: an ISO 8601 date, such as 2024-01-31 or "
                             "2024-01-31T09:30:00Z, or a whole number of %s%s",
                             where.text, cell, unit, sf_null_advice(cell));
}

/* Turns tokens into the numbers that a column of timestamps would have. */
bool sf_parse_times(conversion *self)
{
    if (!copy_cells(self) || !sf_vec_reserve(&self->converter->gaps, self->cells.count))
        return false;
    const sf_cell *cell = self->cells.at;
    bool *gaps = self->converter->gaps.at;
    size_t kept = 0;
    for (size_t row = 0; row < self->batch->rows; row++) {
        for (size_t end = kept + self->counts[row]; kept < end; kept++) {
            sf_line text = token_text(&self->cells, cell++->token);
            int64_t count = 0;
            gaps[kept] = text.start == text.end;
            sf_number parsed = gaps[kept]
                                   ? SF_NUMBER_OK
                                   : parse_time(self, sf_item_trim(text.start, text.end), &count);
            if (SF_UNLIKELY(parsed))
                reject_time(self, row, text, parsed);
            self->cells.at[kept].whole = (uint64_t)count;
        }
        cell += self->least > self->counts[row];
    }
    self->least = 0;
    self->cells.type = SF_SIGNED;
    self->cells.count = kept;
    self->cells.gaps = self->has_gaps ? gaps : NULL;
    return true;
}
