/* The decoder's command `describe`, in _decoder/sample.py, gives the cells of these formats. */
#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/partitions.h"
#include "daemon/cmd/ctl/init/slots.h"
#include "source/python.h"

static sf_result run_decoder(const sample *from, sf_bytes *output, sf_error *error)
{
    const char **words = or_exit(calloc(2 * from->files.count + 4, sizeof *words)), **next = words;
    *next++ = "describe";
    *next++ = from->format;
    *next++ = from->is_for_program ? "50000" : "400000"; /* cells; a trainer is waiting */
    for (size_t i = 0; i < from->files.count; i++) {
        const file_sample *file = &from->files.at[i];
        *next++ = file->copy ? file->copy : file->path;
        *next++ = file->copy || !file->version ? "" : file->version;
    }
    sf_python run = {.directory = ".", .role = "decoder", .arguments = (char *const *)words};
    sf_result result = sf_python_output(run, 0, output, error);
    free(words);
    return result;
}

/* The caller drops the description, even after a failure. */
static sf_result describe(const sample *from, json_t **description, sf_error *error)
{
    sf_bytes output = {0};
    sf_result result = run_decoder(from, &output, error);
    *description = json_loadb((const char *)output.at, output.count, JSON_ALLOW_NUL, NULL);
    free(output.at);
    size_t culprit = sf_min(number_in(*description, "file"), from->files.count - 1);
    if (result == SF_OK && text_in(*description, "error"))
        result = sf_fail(error, SF_DATA, "%s", text_in(*description, "error"));
    else if (result == SF_OK && !json_array_size(json_object_get(*description, "columns")))
        result = sf_fail(error, SF_DATA, "it has no columns");
    if (result != SF_OK)
        sf_error_within(error, "%s", from->files.at[culprit].path);
    return result;
}

/* Mostly the values decide, as in CSV: pandas writes ids as doubles, and JSON has times as text.
 * But float32 is no type for ids, and a writer keeps digits as text to keep their zeros. */
static declared_type type_of(const column *of, const char *stored)
{
    size_t values = 0, wholes = 0, padded = 0;
    for (size_t i = 0; i < of->cells.count; i++) {
        sf_line text = of->cells.at[i].text;
        value_kind kind = value_of(text, false).kind;
        values += kind > NULL_WORD;
        wholes += kind == WHOLE;
        padded += kind == WHOLE && length_of(text) > 1 && *text.start == '0';
    }
    name_hint hint = hint_of(of->name);
    if (strcmp(stored, "text") == 0)
        return wholes == values && padded ? DECLARED_TEXT : UNDECLARED;
    if (strcmp(stored, "integer") == 0)
        return values ? UNDECLARED : hint == QUANTITY ? DECLARED_FLOATS : DECLARED_IDS;
    if (strcmp(stored, "float") != 0 && (values || strcmp(stored, "double") != 0))
        return UNDECLARED;
    return hint != ID ? DECLARED_FLOATS : values ? UNDECLARED : DECLARED_IDS;
}

/* As numbers, "1.1" and "1.10" would be one value, and "NA" is also Namibia. */
static bool should_stay_text(const column *of)
{
    name_hint hint = hint_of(of->name);
    for (size_t i = 0; hint != LABEL && hint != QUANTITY && i < of->cells.count; i++) {
        value_kind kind = value_of(of->cells.at[i].text, false).kind;
        if (kind > NULL_WORD && kind != TIME)
            return true;
    }
    return false;
}

/* The table borrows from the description. */
static void add_column(const sample *from, table *rows, const json_t *described, guess *out)
{
    sf_line name = span_of(text_in(described, "name"));
    if (text_in(described, "left_out")) {
        guess_doubt(out, "left out '%s': %s", excerpt_of(name).text,
                    text_in(described, "left_out"));
        return;
    }
    column *added = table_find_or_add(rows, name);
    const json_t *row_of = json_object_get(described, "rows"), *text;
    size_t i;
    json_array_foreach (json_object_get(described, "cells"), i, text) {
        cell each = {span_of(json_string_value(text)),
                     (size_t)json_integer_value(json_array_get(row_of, i))};
        exit_unless(sf_vec_push(&added->cells, each));
    }
    added->is_list = json_is_true(json_object_get(described, "is_list"));
    added->may_be_label = rows->columns.count == 1;
    added->unit = text_in(described, "unit");
    const char *stored = text_in(described, "type");
    added->is_verbatim = from->is_for_program && sample_is_columnar(from) &&
                         strcmp(stored, "text") == 0 && should_stay_text(added);
    added->type = added->is_verbatim ? DECLARED_TEXT : type_of(added, stored);
}

static sf_result add_described(const sample *from, const json_t *description, guess *out,
                               sf_error *error)
{
    table rows = {0};
    const json_t *each;
    size_t i;
    json_array_foreach (json_object_get(description, "columns"), i, each)
        add_column(from, &rows, each, out);
    for (i = 0; i < from->files.count; i++) {
        size_t first = rows.rows;
        each = json_array_get(json_object_get(description, "ends"), i);
        rows.rows = (size_t)json_integer_value(each);
        add_partitions(&rows, &from->files.at[i], first);
    }
    set_key(out->dataset, "format", json_string(from->format));
    sf_result result = rows.columns.count
                           ? add_slots(&rows, out, error)
                           : sf_fail(error, SF_DATA, "it has no column that every file has");
    if (result != SF_OK)
        sf_error_within(error, "%s", from->files.at[0].path);
    table_free(&rows);
    return result;
}

sf_result detect_arrow(const sample *from, guess *out, sf_error *error)
{
    if (!sample_needs_arrow(from))
        return SF_END;
    json_t *description;
    sf_result result = describe(from, &description, error);
    if (result == SF_OK)
        result = add_described(from, description, out, error);
    json_decref(description);
    return result;
}
