#include "daemon/config/column_ref.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/config/memory.h"
#include "schema/brace_expand.h"

#define MOST_COLUMNS (1 << 24)

typedef struct {
    input_column_book *book;
    const json_node *at; /* to blame */
    bool wants_weights, is_used;
    input_column_list *out;
    sf_error *error;
} reading;

static sf_result expand(const json_node *at, const char *pattern, sf_strings *names,
                        sf_error *error)
{
    if (sf_brace_expand(pattern, names, error) == SF_OK)
        return SF_OK;
    cfg_prefix_path(at, error);
    return error->result;
}

sf_result input_columns_name_columns(input_column_book *book, json_node columns, sf_error *error)
{
    sf_strings patterns = {0};
    sf_result result = cfg_strings(columns, &patterns, error);
    for (size_t i = 0; result == SF_OK && i < patterns.count; i++)
        result = expand(&columns, patterns.at[i], &book->columns, error);
    sf_strings_free(&patterns);
    return result;
}

static bool is_number(const char *name)
{
    return name[0] && strlen(name) < 8 && !name[strspn(name, SF_DIGITS)];
}

static sf_result enter(const reading *self, const char *name, uint32_t number,
                       uint32_t *input_column)
{
    sf_mapping *mapping = self->book->mapping;
    size_t index_size = mapping->index_size;
    if (!sf_mapping_add(mapping, name, number, input_column))
        return sf_fail_memory(self->error);
    size_t growth = (mapping->index_size - index_size) * sizeof(sf_lookup);
    SF_TRY(config_memory_add(growth + sizeof(sf_input_column), self->error));
    return name ? config_memory_add_string(name, self->error) : SF_OK;
}

/* Nothing of an unused slot is fetched from Parquet. */
static sf_result add(const reading *self, const char *name, uint32_t number)
{
    uint32_t input_column = SF_NOWHERE;
    if (self->is_used || self->book->format != SF_PARQUET)
        SF_TRY(enter(self, name, number, &input_column));
    return sf_vec_push(self->out, input_column) ? SF_OK : sf_fail_memory(self->error);
}

static sf_result add_number(const reading *self, uint32_t number)
{
    const input_column_book *book = self->book;
    if (book->columns.count && number >= book->columns.count)
        return cfg_fail(self->at, self->error, "there are %zu \"columns\", and they count from 0",
                        book->columns.count);
    if ((book->format == SF_LIBSVM || book->format == SF_LIBFFM) && number > book->prefixes)
        return cfg_fail(self->at, self->error,
                        "a number means a prefix or the label; a libffm field is a string");
    return add(self, NULL, number);
}

static sf_result add_feature(const reading *self, const char *name)
{
    static const char *const parts[] = {SF_SVM_FIELDS, SF_SVM_IDS,          SF_SVM_WEIGHTS,
                                        SF_SVM_QID,    SF_SVM_LABEL_WEIGHT, NULL};
    bool has_fields = self->book->format == SF_LIBFFM;
    if (strcmp(name, "label") == 0)
        return add_number(self, self->book->prefixes);
    if (sf_word_index(parts + !has_fields, name) >= 0)
        return add(self, name, 0);
    if (!has_fields || !is_number(name))
        return cfg_fail(
            self->at, self->error,
            "'%s' is no part of a line: the slot's \"from\" is label, label_weight, qid, ids%s",
            name, has_fields ? ", weights, fields, or a field's number in quotes" : " or weights");
    char weights[16];
    uint32_t input_column;
    snprintf(weights, sizeof weights, "%s:", name);
    SF_TRY(enter(self, name, 0, &input_column));
    SF_TRY(enter(self, weights, 0, &input_column));
    return add(self, self->wants_weights ? weights : name, 0);
}

static sf_result add_without_header(const reading *self, const char *name)
{
    const sf_strings *columns = &self->book->columns;
    for (uint32_t i = 0; i < columns->count; i++)
        if (strcmp(columns->at[i], name) == 0)
            return add_number(self, i);
    if (is_number(name))
        return add_number(self, (uint32_t)strtoul(name, NULL, 10));
    return cfg_fail(
        self->at, self->error,
        "no header names the column '%s': list it in the dataset's \"columns\", or give "
        "the slot's \"from\" as a number",
        name);
}

static sf_result add_name(const reading *self, const char *name, bool is_in_run)
{
    const input_column_book *book = self->book;
    if (!name[0])
        return cfg_fail(self->at, self->error,
                        "a name cannot be empty; give a nameless column's number");
    if (book->format == SF_LIBSVM || book->format == SF_LIBFFM)
        return add_feature(self, name);
    if (book->format == SF_CSV && !book->mapping->csv.header)
        return add_without_header(self, name);
    if (book->format < SF_CSV && strpbrk(name, ": \t\n\v\f\r"))
        return cfg_fail(self->at, self->error, "a token's name has no colon or space, as '%s' has",
                        name);
    if (book->format < SF_CSV || !is_in_run || !is_number(name))
        return add(self, name, 0);
    SF_TRY(add_number(self, (uint32_t)strtoul(name, NULL, 10)));
    if (self->is_used)
        book->mapping->input_columns.at[self->out->at[self->out->count - 1]].is_run = true;
    return SF_OK;
}

static sf_result add_item(reading self, const json_node *at)
{
    const char *pattern = json_string_value(at->value);
    uint64_t number;
    self.at = at;
    if (!pattern && !json_is_number(at->value))
        return cfg_fail(at, self.error,
                        "must be a name, a number, a run such as \"C{1..26}\", or a list");
    if (!pattern) {
        SF_TRY(cfg_integer(*at, 0, MOST_COLUMNS, &number, self.error));
        return add_number(&self, (uint32_t)number);
    }
    sf_strings names = {0};
    sf_result result = expand(at, pattern, &names, self.error);
    for (size_t i = 0; result == SF_OK && i < names.count; i++)
        result = add_name(&self, names.at[i], pattern[0] == '{');
    sf_strings_free(&names);
    return result;
}

/* A prefix is a column of its name where columns have names, and else comes first in the line. */
static sf_result add_own(const reading *self, const sf_slot *slot, size_t number)
{
    const input_column_book *book = self->book;
    bool has_names = book->format == SF_PARQUET || book->mapping->csv.header || book->columns.count;
    if (book->format == SF_MULTISLOT || (slot->kind == SF_TEXT && !has_names))
        return add_number(self, (uint32_t)number);
    return add_name(self, slot->name, false);
}

sf_result input_columns_read(input_column_book *book, const json_node *entry, const sf_slot *slots,
                             size_t count, input_column_list *out, sf_error *error)
{
    json_node from = cfg_member(entry, "from");
    reading self = {
        book,        entry, slots->kind == SF_FLOATS || cfg_member(entry, "buckets").value,
        slots->used, out,   error};
    if (from.value && book->format == SF_MULTISLOT)
        return cfg_fail(&from, error,
                        "needs a \"format\" other than multislot, whose slots are in order");
    for (size_t i = 0; !from.value && i < count; i++)
        SF_TRY(add_own(&self, &slots[i], book->mapping->slots.count + i));
    if (from.value && !json_is_array(from.value))
        return add_item(self, &from);
    for (size_t i = 0; i < json_array_size(from.value); i++) {
        json_node item = cfg_element(&from, i);
        SF_TRY(add_item(self, &item));
        if (out->count > SF_MAX_SLOTS)
            return cfg_fail(&from, error, "has at most %d items", SF_MAX_SLOTS);
    }
    return out->count ? SF_OK : cfg_fail(&from, error, "is empty");
}
