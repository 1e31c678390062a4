/* Two sweeps over the slots, each with the rows as its inner loop. The first converts and measures,
 * and so finds every bad row. The second copies values into a reservation, in which the bad rows
 * come last and are not kept; so neither sweep has to step around them. If every value
 * is kept as it lies, the builder takes the columns instead of the second sweep. */
#include "transform/record_assembler.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/interleave.h"
#include "block/tile.h"
#include "transform/verbatim.h"

#define ROWS SF_CELL_BATCH_ROWS
#define MOST_BYTES (128 * SF_KIB) /* of a batch, roughly, so that it stays in the CPU's cache */

/* What one binding gives each row: `takes` of its values or, if it has none, as many fills. */
typedef struct {
    sf_converted values;
    uint32_t takes[ROWS];
    bool is_single;   /* every row takes one value, and has one place among the values */
    bool is_adjusted; /* some row is filled or cut */
} column_part;

struct sf_record_assembler {
    sf_cell_batch *batch;
    size_t bytes;   /* that the batch's rows count for */
    size_t fan_out; /* a bound on the bindings that read one input column */
    sf_converter converter;
    column_part *parts;   /* by binding */
    const char **columns; /* scratch: some parts' values */
    sf_tile tile;
    uint32_t (*lengths)[ROWS]; /* by field */
    uint32_t totals[SF_KINDS][ROWS];
    uint32_t common[SF_KINDS]; /* values that every row has, and that `totals` lacks as yet */
    bool is_regular;           /* no row is bad, and every part is single */
    bool fits_tile;            /* each part gives just the values that it has */
    uint32_t good[ROWS];       /* all ones, or 0 */
    uint8_t order[ROWS];       /* the rows, as they lie in the reservation */
};

sf_record_assembler *sf_record_assembler_new(sf_cell_batch *batch)
{
    sf_record_assembler *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    size_t bindings = batch->mapping->bindings.count;
    self->batch = batch;
    self->fan_out = bindings - sf_min(bindings, batch->mapping->input_columns.count) + 1;
    sf_growth_hook *growth_hook = batch->writer->growth_hook;
    self->converter = (sf_converter){.items.growth_hook = growth_hook,
                                     .values.growth_hook = growth_hook,
                                     .value_stats.growth_hook = growth_hook,
                                     .gaps.growth_hook = growth_hook,
                                     .escaped.growth_hook = growth_hook,
                                     .text.growth_hook = growth_hook,
                                     .recent_tokens.growth_hook = growth_hook};
    self->parts = calloc(bindings, sizeof *self->parts);
    self->lengths = calloc(batch->writer->input_schema->field_count, sizeof *self->lengths);
    self->columns = calloc(bindings, sizeof *self->columns);
    if (self->parts && self->lengths && self->columns)
        return self;
    sf_record_assembler_free(self);
    return NULL;
}

void sf_record_assembler_free(sf_record_assembler *self)
{
    if (!self)
        return;
    sf_converter_free(&self->converter);
    free(self->parts);
    free(self->columns);
    sf_tile_free(&self->tile);
    free(self->lengths);
    free(self);
}

static const sf_slot_mapping *slot_mapping_of(const sf_cell_batch *batch, const sf_slot *slot)
{
    return &batch->mapping->slots.at[slot - batch->writer->input_schema->slots.at];
}

/* ---- Measuring ---- */

SF_ALWAYS_INLINE void measure_part(column_part *part, const sf_slot_mapping *slot_mapping,
                                   uint32_t fills, size_t rows, uint32_t *restrict lengths)
{
    uint32_t irregular = 0, adjusted = 0, most = slot_mapping->max_length,
             least = part->values.least;
    uint32_t others = slot_mapping->fills_all ? UINT32_MAX : 0;
    for (size_t row = 0; row < rows; row++) {
        uint32_t count = part->values.counts[row], room = most - lengths[row];
        uint32_t take = (count | (lengths[row] & others)) ? count : fills;
        take = part->takes[row] = take < room ? take : room;
        lengths[row] += take;
        irregular |= (take ^ 1) | ((count | least) ^ 1);
        adjusted |= take ^ count;
    }
    part->is_single = !irregular;
    part->is_adjusted = adjusted;
}

SF_ALWAYS_INLINE bool all_equal(const uint32_t *lengths, size_t rows, uint32_t length)
{
    uint32_t differences = 0;
    for (size_t row = 0; row < rows; row++)
        differences |= lengths[row] ^ length;
    return !differences;
}

/* `binding` is NULL if the slot as a whole is wrong. */
static void reject_count(sf_cell_batch *batch, size_t row, const sf_slot *slot,
                         const sf_binding *binding, uint32_t count)
{
    const sf_slot_mapping *slot_mapping = slot_mapping_of(batch, slot);
    sf_binding_text where = sf_binding_describe(
        batch, slot, binding ? binding : &batch->mapping->bindings.at[slot_mapping->binding]);
    if (count == 0)
        sf_cell_batch_reject(batch, row, "%s: the value is missing%s", where.text,
                             slot->kind == SF_TEXT ? "" : "; \"default\" gives it one");
    else
        sf_cell_batch_reject(
            batch, row, "%s: there are %" PRIu32 " values, but its shape has room for %" PRIu32,
            where.text, count, binding ? 1 : slot->width);
}

SF_ALWAYS_INLINE bool measure_slot(sf_record_assembler *self, const sf_slot *slot)
{
    sf_cell_batch *batch = self->batch;
    const sf_slot_mapping *slot_mapping = slot_mapping_of(batch, slot);
    uint32_t *lengths = self->lengths[slot->field];
    uint32_t full = 0; /* leading parts that give each row one value; not yet in `lengths` */
    for (uint32_t nth = 0; nth < slot_mapping->binding_count; nth++) {
        size_t i = sf_nth_binding(slot_mapping, nth);
        const sf_binding *binding = &batch->mapping->bindings.at[i];
        column_part *part = &self->parts[i];
        if (!sf_take_verbatim(batch, slot, slot_mapping, binding, &part->values) &&
            !sf_convert(&self->converter, batch, slot, slot_mapping, binding, &part->values))
            return false;
        if (full == nth && part->values.is_full && full < slot_mapping->max_length) {
            part->is_single = true;
            part->is_adjusted = false;
            full++;
            continue;
        }
        if (full == nth)
            sf_rows_fill(lengths, full);
        bool may_fill = !slot_mapping->fills_all || nth + 1 == slot_mapping->binding_count;
        measure_part(part, slot_mapping, may_fill ? binding->fills : 0, batch->rows, lengths);
        self->is_regular &= part->is_single;
        self->fits_tile &= part->is_single || !(part->is_adjusted || part->values.least);
        for (size_t row = 0; slot_mapping->one_each && !part->is_single && row < batch->rows; row++)
            if (part->takes[row] != 1)
                reject_count(batch, row, slot, binding, part->takes[row]);
    }
    if (full == slot_mapping->binding_count) {
        sf_rows_fill(lengths, full);
        if ((full == slot->width || !slot->dense) && slot->kind != SF_TEXT) {
            self->common[slot->kind] += full;
            return true;
        }
    }
    bool is_key = slot->kind == SF_TEXT && !slot->hidden && strcmp(slot->name, "content") != 0;
    bool is_checked = sf_slot_is_fixed(slot) && !slot_mapping->one_each &&
                      !all_equal(lengths, batch->rows, slot->width);
    for (size_t row = 0; (is_key || is_checked) && row < batch->rows; row++)
        if (is_key ? lengths[row] == 0 : lengths[row] != slot->width)
            reject_count(batch, row, slot, NULL, lengths[row]);
    if (batch->rows == 1) /* a vector's load would wait for the one length to be stored */
        self->totals[slot->kind][0] += lengths[0];
    else
        for (size_t row = 0; row < ROWS; row++)
            self->totals[slot->kind][row] += lengths[row];
    return true;
}

/* Whether a stage is sure to drop the row. */
static bool is_unwanted(const sf_record_assembler *self, size_t row)
{
    const sf_mapping *mapping = self->batch->mapping;
    for (size_t i = 0; i < mapping->where.count; i++) {
        const sf_condition *condition = &mapping->where.at[i];
        const sf_slot_mapping *slot_mapping = &mapping->slots.at[condition->operand.slot];
        if (slot_mapping->binding_count != 1 ||
            self->batch->writer->input_schema->slots.at[condition->operand.slot].place_width)
            continue;
        const column_part *part = &self->parts[slot_mapping->binding];
        uint32_t count = part->values.counts[row], take = (uint32_t)sf_min(count, part->takes[row]);
        size_t first = slot_mapping->keeps_last && !part->is_single ? count - take : 0;
        for (size_t before = 0; before < row; before++)
            first +=
                part->values.counts[before] | (part->values.least & !part->values.counts[before]);
        const char *values =
            sf_converted_values(&self->converter, &part->values) + first * sizeof(uint64_t);
        if (!sf_condition_holds(condition, (sf_span){values, part->is_single ? count : take, 8}))
            return true;
    }
    return false;
}

/* The slots that conditions read are among the derived ones, which therefore come first: a price
 * of 0 that `where` drops must not fail the load because it has no logarithm. */
SF_ALWAYS_INLINE bool measure_slots(sf_record_assembler *self)
{
    sf_cell_batch *batch = self->batch;
    const sf_schema *schema = batch->writer->input_schema;
    size_t count = schema->slots.count, given = count - schema->derived;
    uint64_t surely_bad = 0;
    for (size_t i = 0; i < count; i++) {
        const sf_slot *slot =
            &schema->slots.at[i < schema->derived ? given + i : i - schema->derived];
        surely_bad = i == schema->derived ? batch->bad : surely_bad;
        if (slot->used && !measure_slot(self, slot))
            return false;
    }
    for (uint64_t rows = batch->mapping->where.count ? batch->bad & ~surely_bad : 0; rows;
         rows &= rows - 1) {
        bool is_dropped = is_unwanted(self, (size_t)__builtin_ctzll(rows));
        batch->skipped |= is_dropped ? rows & -rows : 0;
        batch->writer->stats->filtered += is_dropped;
    }
    return true;
}

/* ---- Copying ---- */

/* Each row's next value of one kind goes `shift` bytes past its cursor. */
typedef struct {
    char *cursors[ROWS];
    size_t shift;
} targets;

SF_ALWAYS_INLINE void copy_singles(const char *values, size_t rows, size_t bytes, targets *to)
{
    size_t shift = to->shift;
    for (size_t row = 0; row < rows; row++)
        memcpy(to->cursors[row] + shift, values + row * bytes, bytes);
    to->shift += bytes;
}

SF_ALWAYS_INLINE void copy_lists(const column_part *part, const char *values,
                                 const sf_binding *binding, const sf_transform *transforms,
                                 bool keeps_last, size_t rows, size_t bytes, targets *to)
{
    for (size_t row = 0; row < rows; row++) {
        size_t count = part->values.counts[row], take = part->takes[row];
        char *out = to->cursors[row] + to->shift;
        if (SF_LIKELY(count == 1 && take == 1))
            memcpy(out, values, bytes);
        else if (count)
            memcpy(out, values + (keeps_last ? count - take : 0) * bytes, take * bytes);
        else
            for (size_t i = 0; i < take; i++)
                memcpy(out + i * bytes, &transforms[sf_min(i, binding->transform_count - 1)].fill,
                       bytes);
        to->cursors[row] += take * bytes;
        values += (count | part->values.least) * bytes;
    }
}

SF_ALWAYS_INLINE sf_value_stats value_stats_of(const column_part *part, size_t rows,
                                               const uint32_t *good)
{
    uint32_t filled = 0, cut = 0;
    for (size_t row = 0; row < rows; row++) {
        uint32_t count = part->values.counts[row], take = part->takes[row];
        filled += (count ? 0 : take) & good[row];
        cut += (count ? count - take : 0) & good[row];
    }
    return (sf_value_stats){.filled = filled, .cut = cut};
}

/* The fields of one kind, from `field`, whose values take `bytes` each. */
SF_ALWAYS_INLINE bool copy_kind(sf_record_assembler *self, sf_kind kind, size_t field, size_t bytes,
                                void *out)
{
    const sf_cell_batch *batch = self->batch;
    const sf_schema *schema = batch->writer->input_schema;
    size_t rows = batch->rows, position = 0, columns = 0;
    if (!schema->fields[kind])
        return true;
    targets to = {0};
    for (size_t row = 0; row < ROWS; row++)
        to.cursors[row] = out;
    for (const uint8_t *row = self->order; !self->is_regular && row < self->order + rows; row++) {
        to.cursors[*row] = (char *)out + position * bytes;
        position += self->totals[kind][*row];
    }
    for (size_t end = field + schema->fields[kind]; field < end; field++) {
        const sf_slot_mapping *slot_mapping = slot_mapping_of(batch, schema->by_field[field]);
        for (size_t i = slot_mapping->binding;
             i < slot_mapping->binding + slot_mapping->binding_count; i++) {
            const sf_binding *binding = &batch->mapping->bindings.at[i];
            const sf_transform *transforms = &batch->mapping->transforms.at[binding->transform];
            const column_part *part = &self->parts[i];
            const char *values = sf_converted_values(&self->converter, &part->values);
            if (self->is_regular)
                self->columns[columns++] = values;
            else if (part->is_single)
                copy_singles(values, rows, bytes, &to);
            else
                copy_lists(part, values, binding, transforms, slot_mapping->keeps_last, rows, bytes,
                           &to);
            if (part->is_adjusted &&
                !sf_parse_stats_add_values(batch->writer->stats, field,
                                           value_stats_of(part, rows, self->good)))
                return false;
        }
    }
    sf_interleave(self->columns, columns, rows, bytes, out);
    return true;
}

SF_ALWAYS_INLINE bool write_records(sf_record_assembler *self, sf_reservation *reserved)
{
    const sf_cell_batch *batch = self->batch;
    const sf_schema *schema = batch->writer->input_schema;
    size_t sums[SF_KINDS] = {0}, fields = schema->field_count;
    for (size_t row = 0; row < batch->rows; row++)
        for (sf_kind kind = 0; kind < SF_KINDS; kind++)
            sums[kind] += self->totals[kind][row] += self->common[kind];
    if (!sf_record_writer_reserve(batch->writer, batch->rows, sf_max(sums[SF_IDS], sums[SF_FLOATS]),
                                  sums[SF_TEXT], reserved))
        return false;
    for (size_t position = 0; position < batch->rows; position++) {
        size_t row = self->order[position];
        uint32_t *restrict lengths = reserved->lengths + position * fields;
        if (self->is_regular && position)
            memcpy(lengths, reserved->lengths, fields * sizeof *lengths);
        else
            for (size_t field = 0; field < fields; field++)
                lengths[field] = self->lengths[field][row];
        for (sf_kind kind = 0; kind < SF_KINDS; kind++)
            reserved->totals[position].of[kind] = self->totals[kind][row];
    }
    return copy_kind(self, SF_IDS, 0, sizeof(uint64_t), reserved->ids) &&
           copy_kind(self, SF_FLOATS, schema->fields[SF_IDS], sizeof(float), reserved->floats) &&
           copy_kind(self, SF_TEXT, fields - schema->fields[SF_TEXT], 1, reserved->text);
}

SF_ALWAYS_INLINE bool write_tile(sf_record_assembler *self)
{
    const sf_cell_batch *batch = self->batch;
    const sf_schema *schema = batch->writer->input_schema;
    if (!sf_tile_start(&self->tile, batch->rows, batch->mapping->bindings.count) ||
        !sf_vec_reserve(&self->converter.values, SF_TILE_SLACK))
        return false;
    for (uint32_t field = 0; field < schema->field_count; field++) {
        const sf_slot *slot = schema->by_field[field];
        const sf_slot_mapping *slot_mapping = slot_mapping_of(batch, slot);
        const column_part *part = &self->parts[slot_mapping->binding];
        for (const column_part *end = part + slot_mapping->binding_count; part < end; part++) {
            sf_tile_add(&self->tile, slot->kind, field,
                        sf_converted_values(&self->converter, &part->values),
                        part->is_single ? NULL : part->takes);
            if (part->is_adjusted &&
                !sf_parse_stats_add_values(batch->writer->stats, field,
                                           value_stats_of(part, batch->rows, self->good)))
                return false;
        }
    }
    return sf_record_writer_keep_tile(batch->writer, &self->tile);
}

SF_TARGET_CLONES static bool assemble(sf_record_assembler *self)
{
    sf_cell_batch *batch = self->batch;
    self->converter.values.count = self->converter.value_stats.count = 0;
    self->is_regular = self->fits_tile = true;
    memset(self->totals, 0, sizeof self->totals);
    memset(self->common, 0, sizeof self->common);
    if (!measure_slots(self))
        return false;

    uint64_t numbers[ROWS];
    size_t good = 0, last = batch->rows;
    for (size_t row = 0; row < batch->rows; row++) {
        bool is_bad = batch->bad >> row & 1;
        self->is_regular &= !is_bad;
        self->good[row] = is_bad ? 0 : UINT32_MAX;
        numbers[good] = batch->numbers[row];
        self->order[is_bad ? --last : good++] = (uint8_t)row;
        if (is_bad && !(batch->skipped >> row & 1) &&
            !sf_parse_stats_reject(batch->writer->stats, batch->numbers[row], batch->reasons[row]))
            return false;
    }
    for (size_t i = 0; i < self->converter.value_stats.count; i++) {
        const sf_row_value_stats *each = &self->converter.value_stats.at[i];
        if (self->good[each->row] &&
            !sf_parse_stats_add_values(batch->writer->stats, each->field, each->value_stats))
            return false;
    }
    if (self->fits_tile && !batch->bad && !batch->writer->stages->count)
        return write_tile(self);
    sf_reservation reserved;
    return write_records(self, &reserved) &&
           sf_record_writer_keep(batch->writer, &reserved, good, numbers);
}

static void flush(sf_record_assembler *self)
{
    sf_cell_batch *batch = self->batch;
    if (batch->rows && !batch->failed && !assemble(self))
        batch->failed = true;
    sf_cell_batch_clear(batch);
    self->bytes = 0;
}

size_t sf_record_assembler_add_row(sf_record_assembler *self, sf_line line)
{
    sf_cell_batch *batch = self->batch;
    if (batch->rows == ROWS || self->bytes >= MOST_BYTES)
        flush(self);
    self->bytes +=
        (size_t)(line.end - line.start) * self->fan_out + batch->writer->output_schema->total_width;
    batch->lines[batch->rows] = line;
    batch->numbers[batch->rows] = batch->writer->stats->lines;
    return batch->rows++;
}

bool sf_record_assembler_finish(sf_record_assembler *self)
{
    flush(self);
    bool failed = self->batch->failed;
    self->batch->failed = false;
    return !failed;
}
