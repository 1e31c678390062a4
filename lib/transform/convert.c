#include "transform/convert.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "transform/iso8601.h"
#include "transform/list_items.h"

typedef struct {
    sf_converter *converter;
    sf_cell_batch *batch;
    const sf_slot *slot;
    const sf_slot_mapping *slot_mapping;
    const sf_binding *binding;
    const sf_transform *transforms; /* the binding's */
    sf_cells cells;
    uint32_t *counts;
    uint32_t least;    /* the fewest cells that a row takes */
    bool has_gaps;     /* within lists */
    sf_time_unit unit; /* of the cells */
} conversion;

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

static bool add_value_stats(const conversion *self, size_t row, sf_value_stats value_stats)
{
    sf_row_value_stats added = {
        .row = (uint32_t)row, .field = self->slot->field, .value_stats = value_stats};
    return sf_vec_push(&self->converter->value_stats, added);
}

static inline sf_line token_text(const sf_cells *cells, sf_token token)
{
    return (sf_line){cells->text + token.before + 1, cells->text + token.after};
}

/* Copies the cells so that they may be changed: other slots may read the batch's. */
static bool copy_cells(conversion *self)
{
    sf_converter *converter = self->converter;
    if (self->cells.at == converter->items.at)
        return true;
    converter->items.count = 0;
    if (!sf_vec_reserve(&converter->items, self->cells.count + SF_VECTOR_SLACK))
        return false;
    self->cells.at =
        memcpy(converter->items.at, self->cells.at, self->cells.count * sizeof(sf_cell));
    return true;
}

/* ---- Lists within cells, and words for a missing value ---- */

static const char *null_advice(const char *cell)
{
    static const char *const null_words[] = {"NA",  "N/A", "#N/A", "null", "None",
                                             "nan", "NaT", "\\N",  "-",    "?"};
    for (size_t i = 0; i < SF_COUNT(null_words); i++)
        if (strcasecmp(cell, null_words[i]) == 0)
            return "; if that stands for an empty cell, list it in \"missing\"";
    return "";
}

static bool means_missing(const sf_strings *missing, sf_line text)
{
    size_t bytes = (size_t)(text.end - text.start);
    for (size_t i = 0; i < missing->count; i++)
        if (strlen(missing->at[i]) == bytes && memcmp(missing->at[i], text.start, bytes) == 0)
            return true;
    return false;
}

static inline bool add_item(conversion *self, sf_item item, size_t *gaps)
{
    sf_converter *converter = self->converter;
    if (means_missing(&self->batch->mapping->missing, item.text))
        item = (sf_item){.text = {item.text.start, item.text.start}};
    *gaps += item.text.start == item.text.end;
    sf_cell cell = {.token = {(uint32_t)(item.text.start - 1 - self->cells.text),
                              (uint32_t)(item.text.end - self->cells.text)}};
    return (!item.has_escapes || sf_vec_push(&converter->escaped, converter->items.count)) &&
           sf_vec_push(&converter->items, cell);
}

static inline bool add_items(conversion *self, size_t row, sf_token token, size_t *gaps)
{
    sf_line cell = token_text(&self->cells, token);
    if (!self->slot_mapping->split[0])
        return add_item(self, (sf_item){.text = sf_item_trim(cell.start, cell.end)}, gaps);
    sf_items items = sf_items_of(cell, self->slot_mapping->split);
    for (sf_item item; sf_items_next(&items, &item);)
        if (!add_item(self, item, gaps))
            return false;
    /* A trailing separator may also have stood before a missing item, so it is counted. */
    return !items.has_trailing_separator ||
           add_value_stats(self, row, (sf_value_stats){.dropped = 1});
}

/* Tokens count from one text, which other slots may read too; so all move to a new one. */
static bool unescape_items(conversion *self)
{
    sf_converter *converter = self->converter;
    size_t bytes = 2 * (size_t)SF_TEXT_MARGIN + 1;
    for (size_t i = 0; i < self->cells.count; i++)
        bytes += self->cells.at[i].token.after - self->cells.at[i].token.before;
    if (!sf_vec_reserve(&converter->text, bytes))
        return false;
    char *text = memset(converter->text.at, '\n', bytes), *out = text + SF_TEXT_MARGIN;
    for (size_t i = 0, next = 0; i < self->cells.count; i++) {
        sf_line item = token_text(&self->cells, self->cells.at[i].token);
        bool has_escapes = next < converter->escaped.count && converter->escaped.at[next] == i;
        char *end = has_escapes ? sf_item_unescape(item, out + 1)
                                : mempcpy(out + 1, item.start, (size_t)(item.end - item.start));
        self->cells.at[i].token = (sf_token){(uint32_t)(out - text), (uint32_t)(end - text)};
        next += has_escapes;
        out = end;
    }
    self->cells.text = text;
    return true;
}

/* The items take the place of the cells. */
static bool use_items(conversion *self)
{
    sf_converter *converter = self->converter;
    if (!sf_vec_reserve(&converter->items, SF_VECTOR_SLACK))
        return false;
    self->least = 0;
    self->cells.at = converter->items.at;
    self->cells.count = converter->items.count;
    return !converter->escaped.count || unescape_items(self);
}

static bool split_into_items(conversion *self)
{
    sf_converter *converter = self->converter;
    const sf_cell *cell = self->cells.at;
    converter->items.count = converter->escaped.count = 0;
    self->has_gaps = false;
    for (size_t row = 0; row < self->batch->rows; row++) {
        size_t first = converter->items.count, gaps = 0;
        for (const sf_cell *end = cell + sf_max(self->counts[row], self->least); cell < end; cell++)
            if (!add_items(self, row, cell->token, &gaps))
                return false;
        bool is_missing = gaps == 1 && converter->items.count == first + 1;
        converter->items.count -= is_missing;
        self->has_gaps |= gaps && !is_missing;
        self->counts[row] = (uint32_t)(converter->items.count - first);
    }
    return use_items(self);
}

/* ---- Pairs. Two slots may take a side each, so both must drop the same items. ---- */

static bool is_absent(const conversion *self, sf_line text)
{
    return text.start == text.end || means_missing(&self->batch->mapping->missing, text);
}

/* An item with neither side is dropped, and adds to `*empty`. */
static bool add_side(conversion *self, size_t row, const sf_pair *pair, uint64_t *empty)
{
    if (is_absent(self, pair->key.text) && is_absent(self, pair->value.text)) {
        ++*empty;
        return true;
    }
    bool is_key = self->slot_mapping->pair == SF_PAIR_KEY;
    size_t gaps = 0;
    if (!add_item(self, is_key ? pair->key : pair->value, &gaps))
        return false;
    self->has_gaps |= gaps;
    if (gaps && !self->slot_mapping->has_fill) {
        sf_line other = is_key ? pair->value.text : pair->key.text;
        char shown[64];
        sf_cell_batch_reject(
            self->batch, row, "%s: the pair with '%s' has no %s; \"default\" gives it one",
            sf_binding_describe(self->batch, self->slot, self->binding).text,
            sf_escape(shown, sizeof shown, other.start, (size_t)(other.end - other.start)),
            is_key ? "key" : "value");
    }
    return true;
}

static bool add_sides(conversion *self, size_t row, sf_token token, uint64_t *empty)
{
    sf_line cell = token_text(&self->cells, token);
    if (!self->slot_mapping->split[0]) {
        sf_pair pair = sf_pair_of((sf_item){.text = cell});
        return add_side(self, row, &pair, empty);
    }
    sf_items items = sf_items_of(cell, self->slot_mapping->split);
    for (sf_pair pair; sf_items_next_pair(&items, &pair);)
        if (!add_side(self, row, &pair, empty))
            return false;
    *empty += items.has_trailing_separator;
    return true;
}

static bool split_into_pairs(conversion *self)
{
    sf_converter *converter = self->converter;
    const sf_cell *cell = self->cells.at;
    converter->items.count = converter->escaped.count = 0;
    self->has_gaps = false;
    for (size_t row = 0; row < self->batch->rows; row++) {
        size_t first = converter->items.count;
        uint64_t empty = 0;
        for (const sf_cell *end = cell + sf_max(self->counts[row], self->least); cell < end; cell++)
            if (!add_sides(self, row, cell->token, &empty))
                return false;
        self->counts[row] = (uint32_t)(converter->items.count - first);
        bool is_missing = empty == 1 && !self->counts[row];
        if (empty && !is_missing && !add_value_stats(self, row, (sf_value_stats){.dropped = empty}))
            return false;
    }
    return use_items(self);
}

static void reject_numbers_as_pairs(const conversion *self)
{
    for (size_t row = 0; row < self->batch->rows; row++)
        if (self->counts[row])
            sf_cell_batch_reject(
                self->batch, row,
                "%s: \"pair\" is for text such as id:weight, and these are numbers",
                sf_binding_describe(self->batch, self->slot, self->binding).text);
}

/* ---- Gaps within lists ---- */

/* Each gap keeps its position, where it will get the fill. */
static bool count_filled_gaps(const conversion *self)
{
    for (size_t row = 0, nth = 0; row < self->batch->rows; row++) {
        uint64_t gaps = 0;
        for (size_t end = nth + self->counts[row]; nth < end; nth++)
            gaps += sf_cell_is_gap(&self->cells, nth);
        if (gaps && !add_value_stats(self, row, (sf_value_stats){.filled = gaps}))
            return false;
    }
    return true;
}

/* Whether the file has another list in that row that is as long, and so may go with this one. */
static bool is_paired(const conversion *self, size_t row)
{
    const sf_cell_batch *batch = self->batch;
    const sf_cell_batch_column *own =
        batch->columns ? &batch->columns[self->binding->input_column] : NULL;
    size_t alike = 0;
    for (size_t i = 0; own && own->shape == SF_LISTS && i < batch->mapping->input_columns.count;
         i++)
        alike += batch->columns[i].shape == SF_LISTS &&
                 batch->columns[i].counts[row] == own->counts[row];
    return alike > 1;
}

/* A list of ids may be a bag. But a float, or an item of a paired list, means something only by its
 * place, and must not move. */
static bool drop_gaps(conversion *self)
{
    if (!copy_cells(self))
        return false;
    size_t kept = 0;
    for (size_t row = 0, nth = 0; row < self->batch->rows; row++) {
        uint32_t gaps = 0;
        bool has_moved = false;
        for (size_t end = nth + self->counts[row]; nth < end; nth++) {
            bool is_gap = sf_cell_is_gap(&self->cells, nth);
            has_moved |= gaps && !is_gap;
            gaps += is_gap;
            self->cells.at[kept] = self->cells.at[nth];
            kept += !is_gap;
        }
        self->counts[row] -= gaps;
        if (has_moved && (self->transforms->notation >= SF_FLOAT || is_paired(self, row)))
            sf_cell_batch_reject(self->batch, row,
                                 "%s: an item of the list is missing; \"default\" gives it a value",
                                 sf_binding_describe(self->batch, self->slot, self->binding).text);
        if (gaps && !add_value_stats(self, row, (sf_value_stats){.dropped = gaps}))
            return false;
    }
    self->cells.count = kept;
    self->cells.gaps = NULL;
    return true;
}

/* ---- Times ---- */

/* Times stay as they are if the slot has no unit, and the loader then compares the files' units. */
static bool convert_times(conversion *self)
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
                             where.text, cell, unit, null_advice(cell));
}

/* Turns tokens into the numbers that a column of timestamps would have. */
static bool parse_times(conversion *self)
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

static bool consists_of(const char *text, const char *bytes)
{
    return !text[strspn(text, bytes)];
}

/* Advice on the usual cause, with the key that mends it. */
static const char *likely_cause(const conversion *self, const sf_transform *transform,
                                sf_cell_error cell_error, const char *cell)
{
    bool is_id = transform->notation < SF_FLOAT;
    if (*null_advice(cell))
        return null_advice(cell);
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
        if (slot_mapping->pair ? !split_into_pairs(self)
                               : may_have_items && !split_into_items(self))
            return false;
        if (slot_mapping->unit && !parse_times(self))
            return false;
    } else if (slot_mapping->pair) {
        reject_numbers_as_pairs(self);
    }
    if (self->unit && has_values(self) && !convert_times(self))
        return false;
    if (!self->has_gaps)
        return true;
    return slot_mapping->has_fill ? count_filled_gaps(self) : drop_gaps(self);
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
