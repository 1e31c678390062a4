#include "format/convert.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "format/number.h"

typedef struct {
    sf_converter *converter;
    sf_sheet *sheet;
    const sf_slot *slot;
    const sf_binding *binding;
    sf_cells cells;
    uint32_t *counts;
    uint32_t least; /* of a row's cells */
} job;

/* ---- Lists within cells, and words for nothing ---- */

static bool add_item(job *self, size_t row, const char *start, const char *end)
{
    const sf_strings *missing = &self->sheet->mapping->missing;
    while (start < end && sf_is_space(*start))
        start++;
    while (start < end && sf_is_space(end[-1]))
        end--;
    size_t bytes = (size_t)(end - start);
    for (size_t i = 0; i < missing->count; i++)
        if (strlen(missing->at[i]) == bytes && memcmp(missing->at[i], start, bytes) == 0)
            return true;
    self->counts[row] += bytes > 0;
    return !bytes || sf_vec_push(&self->converter->items,
                                 ((sf_cell){sf_sheet_token(self->sheet, start, end)}));
}

/* Python and JSON put a list in brackets. */
static bool add_items(job *self, size_t row, sf_token token, const char *split)
{
    const char *at = self->cells.text + token.before + 1, *end = self->cells.text + token.after;
    size_t split_bytes = strlen(split);
    if (split_bytes && end - at >= 2 && *at == '[' && end[-1] == ']')
        at++, end--;
    for (const char *next;
         split_bytes && (next = memmem(at, (size_t)(end - at), split, split_bytes));
         at = next + split_bytes)
        if (!add_item(self, row, at, next))
            return false;
    return add_item(self, row, at, end);
}

static bool itemize(job *self, const char *split)
{
    const sf_cell *cell = self->cells.at;
    self->converter->items.count = 0;
    for (size_t row = 0; row < self->sheet->rows; row++) {
        const sf_cell *end = cell + sf_max(self->counts[row], self->least);
        for (self->counts[row] = 0; cell < end; cell++)
            if (!add_items(self, row, cell->token, split))
                return false;
    }
    if (!sf_vec_reserve(&self->converter->items, SF_VECTOR_SLACK))
        return false;
    self->least = 0;
    self->cells.at = self->converter->items.at;
    self->cells.count = self->converter->items.count;
    return true;
}

/* ---- Flaws ---- */

sf_binding_text sf_binding_describe(const sf_sheet *sheet, const sf_slot *slot,
                                    const sf_binding *binding)
{
    const sf_cell_address *address = &sheet->mapping->addresses.at[binding->address];
    bool is_plain =
        address->name ? strcmp(address->name, slot->name) == 0 : sheet->mapping->is_in_order;
    sf_binding_text out;
    snprintf(out.text, sizeof out.text, "slot '%s'%s%s", slot->name, is_plain ? "" : ", from ",
             is_plain ? "" : sf_cell_address_describe(address).text);
    return out;
}

static bool consists_of(const char *text, const char *bytes)
{
    return !text[strspn(text, bytes)];
}

/* What people most often did, and the key that mends it. */
static const char *likely_cause(const job *self, const sf_transform *how, sf_flaw flaw,
                                const char *cell)
{
    static const char *const nothings[] = {"NA",  "N/A", "#N/A", "null", "None",
                                           "nan", "\\N", "-",    "?"};
    const sf_csv *csv = &self->sheet->mapping->csv;
    bool is_id = how->notation < SF_FLOAT;
    for (size_t i = 0; i < SF_COUNT(nothings); i++)
        if (strcasecmp(cell, nothings[i]) == 0)
            return "; if that stands for an empty cell, list it in \"missing\"";
    if (flaw != SF_NOT_AN_ID && flaw != SF_NOT_HEX && flaw != SF_NOT_A_NUMBER)
        return "";
    if (is_id && strchr(cell, '.') && (strstr(cell, "E+") || strstr(cell, "e+")))
        return "; it was rounded on its way, as by a spreadsheet: export the column as text";
    if (how->decimal_comma && strchr(cell, '.'))
        return "; \"decimal\" is a comma, and a number has no thousands marks";
    if (strchr(cell, ',') && consists_of(cell, "+-,.Ee" SF_DIGITS))
        return "; for a decimal comma set \"decimal\": \",\", for a list set the slot's \"split\", "
               "and leave out thousands marks";
    if (strpbrk(cell, " ,;|^") || *cell == '[')
        return "; for a list within a cell, set the slot's \"split\"";
    if (flaw == SF_NOT_AN_ID && consists_of(cell, "+-.Ee" SF_DIGITS) && strchr(cell, '.'))
        return "; for fractions, the slot's \"type\" is \"float\"";
    if (flaw == SF_NOT_AN_ID && consists_of(cell, "abcdefABCDEFx" SF_DIGITS))
        return "; for hexadecimal, set the slot's \"parse\": \"hex\" or its \"hash\"";
    if (csv->delimiter[0] && !csv->header)
        return is_id ? "; a header needs \"header\": true, and words need the slot's \"hash\""
                     : "; a header needs \"header\": true";
    return is_id ? "; for words, set the slot's \"hash\"" : "";
}

static void reject(const job *self, size_t row, size_t nth, const sf_transform *how, sf_flaw flaw)
{
    static const char *const complaints[] = {
        [SF_NOT_AN_ID] = "is not an id (a whole decimal number)",
        [SF_NOT_HEX] = "is not hexadecimal",
        [SF_TOO_WIDE] = "does not fit in 64 bits",
        [SF_ABOVE_MAX_ID] = "gives an id above max_id, which is ",
        [SF_NOT_A_NUMBER] = "is not a number",
        [SF_NOT_FINITE] = "is not a finite float32; \"non_finite\": true allows it",
        [SF_MADE_NOT_FINITE] =
            "becomes NaN or infinite in the slot's transform; \"clip\" can bound it",
    };
    char digits[SF_DIGITS_BYTES], cell[64], limit[SF_DIGITS_BYTES] = "";
    size_t bytes;
    const char *text = sf_cell_text(self->cells, nth, digits, &bytes);
    sf_escape(cell, sizeof cell, text, bytes);
    if (flaw == SF_ABOVE_MAX_ID)
        snprintf(limit, sizeof limit, "%" PRIu64, how->max_id);
    sf_sheet_reject(self->sheet, row, "%s: '%s' %s%s%s",
                    sf_binding_describe(self->sheet, self->slot, self->binding).text, cell,
                    complaints[flaw], limit, likely_cause(self, how, flaw, cell));
}

/* ---- Values ---- */

static void convert_each(const job *self, const sf_transform *transforms, void *values)
{
    for (size_t row = 0, nth = 0; row < self->sheet->rows; row++) {
        for (size_t place = 0; place < sf_max(self->counts[row], self->least); place++, nth++) {
            const sf_transform *how =
                &transforms[sf_min(place, self->binding->transform_count - 1)];
            sf_value value = how->fill;
            sf_flaw flaw = self->counts[row]
                               ? sf_transform_one(how, self->slot, self->cells, nth, &value)
                               : SF_FLAWLESS;
            if (SF_UNLIKELY(flaw) && !(self->sheet->bad >> row & 1))
                reject(self, row, nth, how, flaw);
            if (self->slot->kind == SF_IDS)
                ((uint64_t *)values)[nth] = value.id;
            else
                ((float *)values)[nth] = value.real;
        }
    }
}

static bool copy_text(const job *self)
{
    sf_bytes *values = &self->converter->values;
    for (size_t row = 0, nth = 0; row < self->sheet->rows; row++) {
        char digits[SF_DIGITS_BYTES];
        size_t count = self->counts[row], bytes = 0;
        const char *text = count ? sf_cell_text(self->cells, nth, digits, &bytes) : "";
        if (count > 1)
            sf_sheet_reject(self->sheet, row, "slot '%s': a prefix has one value, not %zu",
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

SF_SPECIALIZED void take_cells(job *self)
{
    const sf_sheet *sheet = self->sheet;
    if (sheet->grid) {
        sf_cell *cells = sheet->grid[self->binding->address];
        uint32_t *restrict counts = self->counts;
        self->cells = (sf_cells){SF_TOKENS, cells, sheet->rows, sheet->text};
        self->least = 1;
        for (size_t row = 0; row < SF_SHEET_ROWS; row++)
            counts[row] = cells[row].token.after - cells[row].token.before > 1;
    } else {
        const sf_sheet_column *column = &sheet->columns[self->binding->address];
        self->cells = (sf_cells){column->type, column->cells.at, column->cells.count, sheet->text};
        memcpy(self->counts, column->counts, sizeof column->counts);
    }
}

SF_VECTORIZED bool sf_convert(sf_converter *converter, sf_sheet *sheet, const sf_slot *slot,
                              const sf_supply *supply, const sf_binding *binding, sf_converted *out)
{
    job self = {converter, sheet, slot, binding, .counts = out->counts};
    take_cells(&self);
    if (self.cells.type == SF_TOKENS && (supply->split[0] || sheet->mapping->missing.count) &&
        !itemize(&self, supply->split))
        return false;
    out->at = converter->values.count;
    out->least = slot->kind == SF_TEXT ? 0 : self.least;
    if (slot->kind == SF_TEXT)
        return copy_text(&self);

    if (!sf_vec_reserve(&converter->values,
                        (self.cells.count + SF_VECTOR_SLACK) * sizeof(uint64_t)))
        return false;
    const sf_transform *transforms = &sheet->mapping->transforms.at[binding->transform];
    void *values = converter->values.at + out->at;
    converter->values.count += self.cells.count * sizeof(uint64_t);
    if (self.cells.count && (binding->transform_count > 1 ||
                             !sf_transform_all(transforms, self.cells, sheet->vectors, values)))
        convert_each(&self, transforms, values);
    return true;
}
