#include "daemon/cmd/ctl/init/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

#define LARGE (1 << 24) /* a float holds every whole number below it */

void *needed(void *memory)
{
    if (!memory) {
        fputs("slotfeedctl: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void set(json_t *object, const char *name, json_t *value)
{
    needed(json_object_set_new(object, name, value) == 0 ? object : NULL);
}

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

column_summary *survey_column(survey *self, sf_line name, int64_t from)
{
    self->numbers = self->numbers ? self->numbers : needed(json_object());
    const json_t *known = json_object_getn(self->numbers, name.start, bytes_of(name));
    if (known && !self->is_tabular)
        return &self->columns.at[json_integer_value(known)];
    char ours[32];
    if (self->is_tabular && (known || !is_usable_name(name))) {
        if (known)
            self->columns.at[json_integer_value(known)].from = json_integer_value(known);
        from = (int64_t)self->columns.count;
        name =
            (sf_line){ours, ours + snprintf(ours, sizeof ours, "column_%zu", self->columns.count)};
    }
    if (!is_usable_name(name))
        return NULL;
    column_summary added = {needed(strndup(name.start, bytes_of(name))), from,
                            .shortest = UINT32_MAX};
    set(self->numbers, added.name, json_integer((json_int_t)self->columns.count));
    needed(sf_vec_push(&self->columns, added) ? self : NULL);
    return &self->columns.at[self->columns.count - 1];
}

/* ---- Cells ---- */

content content_of(sf_line text)
{
    char copy[64] = "";
    size_t bytes = bytes_of(text);
    if (bytes == 0 || bytes >= sizeof copy)
        return bytes ? WORDS : NOTHING_SEEN;
    memcpy(copy, text.start, bytes);
    char *point = strchrnul(copy, '.');
    bool is_whole = !point[0] || !point[1 + strspn(point + 1, "0")];
    if (is_whole && sf_parse_id(copy, point, &(uint64_t){0}) == SF_NUMBER_OK)
        return WHOLE_NUMBERS;
    bool may_be_id = !strpbrk(copy, ".+-"); /* as 12345e67 is, or 30 digits */
    return !may_be_id && !strpbrk(copy, "xX") &&
                   sf_parse_float(copy, copy + bytes, &(float){0}) == SF_NUMBER_OK
               ? FRACTIONS
               : WORDS;
}

static bool is_nothing(survey *self, sf_line text)
{
    static const char *const words[] = {"NA",   "N/A", "#N/A", "null", "NULL",
                                        "None", "nan", "NaN",  "\\N"};
    for (size_t i = 0; !self->is_positional && i < SF_COUNT(words); i++) {
        if (bytes_of(text) == strlen(words[i]) &&
            memcmp(text.start, words[i], bytes_of(text)) == 0) {
            self->missing = self->missing ? self->missing : needed(json_object());
            return json_object_set_new(self->missing, words[i], json_null()) == 0;
        }
    }
    return text.start == text.end;
}

static void survey_value(survey *self, column_summary *seen, sf_line text)
{
    if (is_nothing(self, text))
        return;
    content found = content_of(text);
    double value = found == WORDS ? LARGE : strtod(text.start, NULL);
    seen->content = (content)sf_max(seen->content, found);
    seen->has_negative |= value < 0;
    seen->has_large |= value >= LARGE || value <= -LARGE;
    seen->has_more_than_flags |= value != 0 && value != 1 && value != -1;
    seen->in_this_row++;
}

/* Says whether all are numbers, and surveys them unless `seen` is NULL. */
static bool each_item(survey *self, column_summary *seen, sf_line cell, char split, size_t *count)
{
    bool all_numbers = true;
    for (const char *at = cell.start, *end; at <= cell.end; at = end + 1, ++*count) {
        end = memchr(at, split, (size_t)(cell.end - at));
        end = end ? end : cell.end;
        sf_line item = {at + (at < end && *at == ' '), end};
        all_numbers &= content_of(item) != WORDS;
        if (seen)
            survey_value(self, seen, item);
    }
    return all_numbers;
}

void survey_cell(survey *self, column_summary *seen, sf_line cell)
{
    bool is_bracketed = bytes_of(cell) >= 2 && *cell.start == '[' && cell.end[-1] == ']';
    cell = (sf_line){cell.start + is_bracketed, cell.end - is_bracketed};
    for (const char *split = "|,; "; !self->is_positional && *split; split++) {
        size_t count = 0;
        if (!memchr(cell.start, *split, bytes_of(cell)) ||
            (!each_item(self, NULL, cell, *split, &count) && *split != '|'))
            continue;
        if (*split == ',' && count == 2 && self->may_have_decimal_comma && !is_bracketed &&
            !seen->split) {
            self->decimal_comma = true;
            seen->content = (content)sf_max(seen->content, FRACTIONS);
            seen->in_this_row++;
        } else {
            each_item(self, seen, cell, seen->split = *split, &count);
        }
        return;
    }
    if (is_bracketed && !seen->split)
        seen->split = ',';
    survey_value(self, seen, cell);
}

void survey_end_row(survey *self)
{
    self->rows++;
    for (column_summary *seen = self->columns.at; seen < self->columns.at + self->columns.count;
         seen++) {
        if (seen->in_this_row) {
            seen->rows++;
            seen->shortest = (uint32_t)sf_min(seen->shortest, seen->in_this_row);
            seen->longest = (uint32_t)sf_max(seen->longest, seen->in_this_row);
        }
        seen->in_this_row = 0;
    }
}

void survey_free(survey *self)
{
    for (size_t i = 0; i < self->columns.count; i++)
        free(self->columns.at[i].name);
    free(self->columns.at);
    json_decref(self->numbers);
    json_decref(self->missing);
    *self = (survey){0};
}
