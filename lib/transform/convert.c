#include "transform/convert.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "transform/convert_internal.h"
#include "transform/iso8601.h"

void sf_converter_free(sf_converter *converter)
{
    sf_dictionaries_free(&converter->dictionaries);
    free(converter->recent_tokens.at);
    free(converter->values.at);
    free(converter->value_stats.at);
    free(converter->items.at);
    free(converter->gaps.at);
    free(converter->escaped.at);
    free(converter->text.at);
}

/* ---- Bad cells ---- */

sf_binding_text sf_binding_describe(const sf_cell_batch *batch, const sf_slot *slot,
                                    const sf_binding *binding)
{
    const sf_input_column *input_column = &batch->mapping->input_columns.at[binding->input_column];
    const char *label = sf_slot_label(slot);
    bool is_plain =
        input_column->name ? strcmp(input_column->name, label) == 0 : batch->mapping->is_in_order;
    sf_binding_text out;
    snprintf(out.text, sizeof out.text, "slot '%s'%s%s", label, is_plain ? "" : ", from ",
             is_plain ? "" : sf_input_column_describe(input_column).text);
    return out;
}

const char *sf_null_advice(const char *cell)
{
    static const char *const null_words[] = {"NA",  "N/A", "#N/A", "null", "None",
                                             "nan", "NaT", "\\N",  "-",    "?"};
    for (size_t i = 0; i < SF_COUNT(null_words); i++)
        if (strcasecmp(cell, null_words[i]) == 0)
            return "; if that stands for an empty cell, list it in \"missing\"";
    return "";
}

static bool consists_of(const char *text, const char *bytes)
{
    return !text[strspn(text, bytes)];
}

/* Advice on the usual cause, with the key that mends it. */
static const char *likely_cause(const conversion *self, const sf_transform *transform,
                                sf_cell_error cell_error, const char *cell)
{
    bool is_id = transform->notation < SF_FLOAT;
    if (*sf_null_advice(cell))
        return sf_null_advice(cell);
    if (cell_error == SF_ROUNDED)
        return ", as by a spreadsheet or a column of floats: export it as whole numbers or as text";
    if (cell_error != SF_NOT_AN_ID && cell_error != SF_NOT_HEX && cell_error != SF_NOT_A_NUMBER)
        return "";
    if (sf_parse_iso8601((sf_line){cell, strchr(cell, '\0')}, SF_SECONDS, &(int64_t){0}) ==
        SF_NUMBER_OK)
        return "; for dates and times, give the slot a unit, as in \"unit\": \"s\"";
    if (strchr(cell, ':') && !strchr(cell, '/') && !self->slot_mapping->pair)
        return "; for id:weight, set the slot's \"pair\" to \"key\" or \"value\", and for a list "
               "of "
               "them its \"split\"";
    if (transform->decimal_comma && strchr(cell, '.'))
        return "; \"decimal\" is a comma, and a number has no thousands marks";
    if (strchr(cell, ',') && consists_of(cell, "+-,.Ee" SF_DIGITS))
        return "; for a decimal comma set \"decimal\": \",\", for a list set the slot's \"split\", "
               "and leave out thousands marks";
    if (strpbrk(cell, " ,;|^") || *cell == '[' || *cell == '{')
        return "; for a list within a cell, set the slot's \"split\"";
    if (cell_error == SF_NOT_AN_ID && consists_of(cell, "+-.Ee" SF_DIGITS) && strchr(cell, '.'))
        return "; for fractions, the slot's \"type\" is \"float\"";
    if (cell_error == SF_NOT_AN_ID && consists_of(cell, "abcdefABCDEFx" SF_DIGITS))
        return "; for hexadecimal, set the slot's \"parse\": \"hex\" or its \"hash\"";
    if (self->batch->mapping->suggests_header)
        return is_id ? "; a header needs \"header\": true, and words need the slot's \"hash\""
                     : "; a header needs \"header\": true";
    return is_id ? "; for words, set the slot's \"hash\" or its \"vocabulary\"" : "";
}

static void reject(const conversion *self, size_t row, size_t nth, const sf_transform *transform,
                   sf_cell_error cell_error)
{
    static const char *const messages[] = {
        [SF_NOT_AN_ID] = "is not an id (a whole decimal number)",
        [SF_NOT_HEX] = "is not hexadecimal",
        [SF_TOO_WIDE] = "does not fit in 64 bits",
        [SF_ROUNDED] = "is not an id: it was rounded on its way",
        [SF_ABOVE_MAX_ID] = "gives an id above max_id, which is ",
        [SF_NOT_A_NUMBER] = "is not a number",
        [SF_NOT_FINITE] = "is not a finite float32; \"non_finite\": true allows it",
        [SF_MADE_NOT_FINITE] =
            "becomes NaN or infinite in the slot's transform; \"clip\" can bound it",
    };
    char digits[SF_DIGITS_BYTES], cell[64], limit[SF_DIGITS_BYTES] = "";
    size_t bytes;
    const char *text = sf_cell_text(&self->cells, nth, digits, &bytes);
    sf_escape(cell, sizeof cell, text, bytes);
    if (cell_error == SF_ABOVE_MAX_ID)
        snprintf(limit, sizeof limit, "%" PRIu64, transform->max_id);
    sf_cell_batch_reject(self->batch, row, "%s: '%s' %s%s%s",
                         sf_binding_describe(self->batch, self->slot, self->binding).text, cell,
                         messages[cell_error], limit,
                         likely_cause(self, transform, cell_error, cell));
}

/* ---- Values ---- */

/* Positions count from the first value that max_length keeps. */
static inline const sf_transform *transform_at(const conversion *self, size_t row, size_t position)
{
    const sf_slot_mapping *slot_mapping = self->slot_mapping;
    if (slot_mapping->keeps_last && self->counts[row] > slot_mapping->max_length)
        position -= sf_min(position, self->counts[row] - slot_mapping->max_length);
    return &self->transforms[sf_min(position, self->binding->transform_count - 1)];
}

static void convert_each(const conversion *self, void *values)
{
    for (size_t row = 0, nth = 0; row < self->batch->rows; row++) {
        for (size_t position = 0; position < sf_max(self->counts[row], self->least);
             position++, nth++) {
            const sf_transform *transform = transform_at(self, row, position);
            sf_value value = transform->fill;
            sf_cell_error cell_error =
                sf_cell_is_gap(&self->cells, nth)
                    ? SF_CELL_OK
                    : sf_transform_one(transform, self->slot, &self->cells, nth, &value);
            if (SF_UNLIKELY(cell_error) && !(self->batch->bad >> row & 1))
                reject(self, row, nth, transform, cell_error);
            if (self->slot->kind == SF_IDS)
                ((uint64_t *)values)[nth] = value.id;
            else
                ((float *)values)[nth] = value.real;
        }
    }
}

static inline bool is_negative(const sf_cells *cells, size_t nth)
{
    sf_cell cell = cells->at[nth];
    if (cells->type == SF_TOKENS) {
        sf_line text = token_text(cells, cell.token);
        return sf_is_negative_id(text.start, text.end);
    }
    return cells->type == SF_REALS ? cell.real < 0
                                   : cells->type == SF_SIGNED && cell.whole > INT64_MAX;
}

/* A hash takes a negative id as it is written, so nothing wraps. */
static bool count_wrapped(const conversion *self)
{
    for (size_t row = 0, nth = 0; row < self->batch->rows; row++) {
        uint64_t wrapped = 0;
        for (size_t end = nth + sf_max(self->counts[row], self->least); nth < end; nth++)
            wrapped += is_negative(&self->cells, nth);
        if (wrapped && !add_value_stats(self, row, (sf_value_stats){.wrapped = wrapped}))
            return false;
    }
    return true;
}

/* A number is its own key, and needs no text unless it has a minus sign. */
static bool keep_texts(const conversion *self, const uint64_t *keys)
{
    sf_recent_tokens *recent = &self->converter->recent_tokens;
    sf_bytes *appendix = sf_builder_appendix(self->batch->writer->builder);
    if (!sf_recent_tokens_prepare(recent, appendix))
        return false;
    for (size_t i = 0; i < self->cells.count; i++) {
        uint64_t *last = &recent->at[sf_hash_key(keys[i], SF_RECENT_TOKEN_BITS)], number;
        if (self->cells.type == SF_REALS
                ? keys[i] <= UINT32_MAX
                : self->cells.type != SF_TOKENS && !is_negative(&self->cells, i))
            continue;
        if (*last == keys[i] || keys[i] == SF_NO_TOKEN)
            continue;
        *last = keys[i];
        char digits[SF_DIGITS_BYTES];
        size_t bytes;
        const char *text = sf_cell_text(&self->cells, i, digits, &bytes);
        if ((!sf_token_is_number(text, bytes, &number) || *text == '-') &&
            !sf_appendix_add(appendix, keys[i], text, bytes))
            return false;
    }
    return true;
}

static bool copy_text(const conversion *self)
{
    sf_bytes *values = &self->converter->values;
    for (size_t row = 0, nth = 0; row < self->batch->rows; row++) {
        char digits[SF_DIGITS_BYTES];
        size_t count = self->counts[row], bytes = 0;
        const char *text = count ? sf_cell_text(&self->cells, nth, digits, &bytes) : "";
        if (count > 1)
            sf_cell_batch_reject(self->batch, row, "slot '%s': a prefix has one value, not %zu",
                                 self->slot->name, count);
        if (!sf_vec_reserve(values, bytes + sizeof(uint64_t)))
            return false;
        memcpy(values->at + values->count, text, bytes);
        values->count += self->counts[row] = (uint32_t)bytes;
        nth += sf_max(count, self->least);
    }
    values->count = sf_round_up(values->count, sizeof(uint64_t));
    return true;
}

SF_ALWAYS_INLINE void take_cells(conversion *self)
{
    const sf_cell_batch *batch = self->batch;
    if (batch->grid) {
        sf_cell *cells = batch->grid[self->binding->input_column];
        const char *text =
            batch->grid_texts ? batch->grid_texts[self->binding->input_column] : NULL;
        uint32_t *restrict counts = self->counts;
        self->cells = (sf_cells){.type = SF_TOKENS,
                                 .at = cells,
                                 .count = batch->rows,
                                 .text = text ? text : batch->text,
                                 .exact_bits = DBL_MANT_DIG};
        self->least = 1;
        self->has_gaps = false;
        self->unit = SF_NO_UNIT;
        for (size_t row = 0; row < SF_CELL_BATCH_ROWS; row++)
            counts[row] = cells[row].token.after - cells[row].token.before > 1;
    } else {
        const sf_cell_batch_column *column = &batch->columns[self->binding->input_column];
        self->cells =
            (sf_cells){.type = column->type,
                       .at = (sf_cell *)sf_column_cells(column),
                       .count = column->cells.count,
                       .text = batch->text,
                       .gaps = column->has_gaps ? column->gaps.at : NULL,
                       .exact_bits = column->exact_bits ? column->exact_bits : DBL_MANT_DIG};
        for (size_t i = 0; column->float_bits && i < column->cells.count; i++)
            self->cells.at[i].real = ((const float *)column->float_bits)[i];
        self->least = column->shape >= SF_SCALARS;
        self->has_gaps = column->has_gaps && !self->least;
        self->unit = column->unit;
        if (column->shape == SF_FULL_SCALARS)
            sf_rows_fill(self->counts, 1);
        else
            memcpy(self->counts, column->counts, sizeof column->counts);
    }
}

static bool has_values(const conversion *self)
{
    size_t row = 0;
    while (row < self->batch->rows && !self->counts[row])
        row++;
    return row < self->batch->rows;
}

/* Leaves a cell for each value. */
SF_ALWAYS_INLINE bool prepare_cells(conversion *self)
{
    const sf_slot_mapping *slot_mapping = self->slot_mapping;
    if (self->cells.type == SF_TOKENS) {
        bool may_have_items = slot_mapping->split[0] || self->batch->mapping->missing.count;
        if (slot_mapping->pair ? !sf_split_into_pairs(self)
                               : may_have_items && !sf_split_into_items(self))
            return false;
        if (slot_mapping->unit && !sf_parse_times(self))
            return false;
    } else if (slot_mapping->pair) {
        sf_reject_numbers_as_pairs(self);
    }
    if (self->unit && has_values(self) && !sf_convert_times(self))
        return false;
    if (!self->has_gaps)
        return true;
    return slot_mapping->has_fill ? sf_count_filled_gaps(self) : sf_drop_gaps(self);
}

/* May decline, as sf_transform_all does. */
SF_ALWAYS_INLINE bool convert_all(const conversion *self, void *values, bool *has_negative)
{
    const sf_cell_batch *batch = self->batch;
    const sf_cell_batch_column *column =
        batch->columns ? &batch->columns[self->binding->input_column] : NULL;
    bool is_as_given = column && self->cells.at == column->cells.at;
    return (is_as_given && column->dictionary.count &&
            sf_dictionaries_convert(&self->converter->dictionaries, batch, self->binding,
                                    values)) ||
           sf_transform_all(self->transforms, self->cells, batch->simd, values, has_negative);
}

SF_TARGET_CLONES bool sf_convert(sf_converter *converter, sf_cell_batch *batch, const sf_slot *slot,
                                 const sf_slot_mapping *slot_mapping, const sf_binding *binding,
                                 sf_converted *out)
{
    const sf_transform *transforms = &batch->mapping->transforms.at[binding->transform];
    conversion self; /* an initializer would clear it first, with a slow `rep stos` */
    self.converter = converter;
    self.batch = batch;
    self.slot = slot;
    self.slot_mapping = slot_mapping;
    self.binding = binding;
    self.transforms = transforms;
    self.counts = out->counts;
    take_cells(&self);
    if (!prepare_cells(&self))
        return false;
    out->is_full = batch->columns && self.least && slot->kind != SF_TEXT &&
                   batch->columns[binding->input_column].shape == SF_FULL_SCALARS;
    out->at = converter->values.count;
    out->borrowed = NULL;
    out->least = slot->kind == SF_TEXT ? 0 : self.least;
    if (slot->kind == SF_TEXT)
        return copy_text(&self);

    if (!sf_vec_reserve(&converter->values,
                        (self.cells.count + SF_VECTOR_SLACK) * sizeof(uint64_t)))
        return false;
    void *values = converter->values.at + out->at;
    converter->values.count += self.cells.count * sizeof(uint64_t);
    bool may_be_negative = false;
    bool is_lone = self.cells.count == 1; /* as in serving, and not worth a vector */
    if (self.cells.count && (is_lone || binding->transform_count > 1 ||
                             !convert_all(&self, values, &may_be_negative))) {
        convert_each(&self, values);
        may_be_negative = transforms->notation == SF_DECIMAL && !transforms->hash;
    }
    if (transforms->keeps_text && !batch->writer->omits_texts && !keep_texts(&self, values))
        return false;
    return !may_be_negative || count_wrapped(&self);
}
