#include "daemon/cmd/ctl/init/sample_stats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

#define LARGE (1 << 24) /* a float holds every whole number below it */

static size_t bytes_of(sf_line text)
{
    return (size_t)(text.end - text.start);
}

static bool is_usable_name(sf_line name)
{
    json_t *text = json_stringn(name.start, bytes_of(name));
    json_decref(text);
    return text && bytes_of(name) > 0 && bytes_of(name) < SF_MAX_NAME && *name.start != '@' &&
           !memchr(name.start, '{', bytes_of(name)) && !memchr(name.start, '\0', bytes_of(name));
}

column_stats *sample_stats_column(sample_stats *self, sf_line name, int64_t from)
{
    self->index_of = self->index_of ? self->index_of : or_exit(json_object());
    const json_t *known = json_object_getn(self->index_of, name.start, bytes_of(name));
    if (known && !self->is_tabular)
        return &self->columns.at[json_integer_value(known)];
    char generated[32];
    if (self->is_tabular && (known || !is_usable_name(name))) {
        if (known)
            self->columns.at[json_integer_value(known)].from = json_integer_value(known);
        from = (int64_t)self->columns.count;
        int length = snprintf(generated, sizeof generated, "column_%zu", self->columns.count);
        name = (sf_line){generated, generated + length};
    }
    if (!is_usable_name(name))
        return NULL;
    column_stats added = {
        .name = or_exit(strndup(name.start, bytes_of(name))), .from = from, .shortest = UINT32_MAX};
    set_key(self->index_of, added.name, json_integer((json_int_t)self->columns.count));
    exit_unless(sf_vec_push(&self->columns, added));
    return &self->columns.at[self->columns.count - 1];
}

column_stats *sample_stats_numbered(sample_stats *self, const char *stem, size_t number,
                                    int64_t from)
{
    char name[32];
    int length = snprintf(name, sizeof name, "%s%zu", stem, number);
    return sample_stats_column(self, (sf_line){name, name + length}, from);
}

/* ---- Cells ---- */

value_type value_type_of(sf_line text)
{
    char copy[64] = "";
    size_t bytes = bytes_of(text);
    if (bytes == 0 || bytes >= sizeof copy)
        return bytes ? STRINGS : NO_VALUES;
    memcpy(copy, text.start, bytes);
    char *point = strchrnul(copy, '.');
    bool is_whole = !point[0] || !point[1 + strspn(point + 1, "0")];
    if (is_whole && sf_parse_id(copy, point, &(uint64_t){0}) == SF_NUMBER_OK)
        return INTEGERS;
    bool may_be_id = !strpbrk(copy, ".+-"); /* as 12345e67 is, or 30 digits */
    if (may_be_id || strpbrk(copy, "xX"))
        return STRINGS;
    return sf_parse_float(copy, copy + bytes, &(float){0}) == SF_NUMBER_OK ? FLOATS : STRINGS;
}

static bool is_missing(sample_stats *self, sf_line text)
{
    static const char *const words[] = {"NA",   "N/A", "#N/A", "null", "NULL",
                                        "None", "nan", "NaN",  "\\N"};
    for (size_t i = 0; !self->is_positional && i < SF_COUNT(words); i++) {
        if (bytes_of(text) == strlen(words[i]) &&
            memcmp(text.start, words[i], bytes_of(text)) == 0) {
            self->missing = self->missing ? self->missing : or_exit(json_object());
            return json_object_set_new(self->missing, words[i], json_null()) == 0;
        }
    }
    return text.start == text.end;
}

static void add_value(sample_stats *self, column_stats *column, sf_line text)
{
    if (is_missing(self, text))
        return;
    value_type found = value_type_of(text);
    double value = found == STRINGS ? LARGE : strtod(text.start, NULL);
    column_widen(column, found);
    column->has_negative |= value < 0;
    column->has_large |= value >= LARGE || value <= -LARGE;
    column->has_non_flag |= value != 0 && value != 1 && value != -1;
    column->in_this_row++;
}

/* Counts a cell's items, and adds them to `column` unless it is NULL. True if all are numbers. */
static bool each_item(sample_stats *self, column_stats *column, sf_line cell, char split,
                      size_t *count)
{
    bool all_numbers = true;
    for (const char *at = cell.start, *end; at <= cell.end; at = end + 1, ++*count) {
        end = memchr(at, split, (size_t)(cell.end - at));
        end = end ? end : cell.end;
        sf_line item = {at + (at < end && *at == ' '), end};
        all_numbers &= value_type_of(item) != STRINGS;
        if (column)
            add_value(self, column, item);
    }
    return all_numbers;
}

void sample_stats_add_cell(sample_stats *self, column_stats *column, sf_line cell)
{
    bool is_bracketed = bytes_of(cell) >= 2 && *cell.start == '[' && cell.end[-1] == ']';
    cell = (sf_line){cell.start + is_bracketed, cell.end - is_bracketed};
    for (const char *split = "|,; "; !self->is_positional && *split; split++) {
        size_t count = 0;
        if (!memchr(cell.start, *split, bytes_of(cell)) ||
            (!each_item(self, NULL, cell, *split, &count) && *split != '|'))
            continue;
        if (*split == ',' && count == 2 && self->may_have_decimal_comma && !is_bracketed &&
            !column->split) {
            self->decimal_comma = true;
            column_widen(column, FLOATS);
            column->in_this_row++;
        } else {
            column->split = *split;
            each_item(self, column, cell, *split, &count);
        }
        return;
    }
    if (is_bracketed && !column->split)
        column->split = ',';
    add_value(self, column, cell);
}

void sample_stats_end_row(sample_stats *self)
{
    self->rows++;
    for (column_stats *column = self->columns.at; column < self->columns.at + self->columns.count;
         column++) {
        if (column->in_this_row) {
            column->rows++;
            column->shortest = (uint32_t)sf_min(column->shortest, column->in_this_row);
            column->longest = (uint32_t)sf_max(column->longest, column->in_this_row);
        }
        column->in_this_row = 0;
    }
}

void sample_stats_free(sample_stats *self)
{
    for (size_t i = 0; i < self->columns.count; i++)
        free(self->columns.at[i].name);
    free(self->columns.at);
    json_decref(self->index_of);
    json_decref(self->missing);
    *self = (sample_stats){0};
}
