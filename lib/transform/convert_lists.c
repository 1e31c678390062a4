/* Splits cells into the items of lists and the sides of pairs, and fills or drops missing ones. */
#include "base/text.h"
#include "transform/convert_internal.h"
#include "transform/list_items.h"

/* ---- Lists within cells, and words for a missing value ---- */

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

bool sf_split_into_items(conversion *self)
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

bool sf_split_into_pairs(conversion *self)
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

void sf_reject_numbers_as_pairs(const conversion *self)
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
bool sf_count_filled_gaps(const conversion *self)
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
bool sf_drop_gaps(conversion *self)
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
