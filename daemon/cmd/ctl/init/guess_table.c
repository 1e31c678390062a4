#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cmd/ctl/init/guess.h"
#include "format/csv/row.h"

enum {
    ROWS_TO_JUDGE_BY = 100
};

void add_survey(const survey *seen, json_t *dataset)
{
    const char *word;
    json_t *nothing;
    if (seen->decimal_comma)
        set(dataset, "decimal", json_string(","));
    if (seen->missing)
        set(dataset, "missing", json_array());
    json_object_foreach (seen->missing, word, nothing)
        json_array_append_new(json_object_get(dataset, "missing"), needed(json_string(word)));
    set(dataset, "slots", survey_slots(seen));
}

/* Moves on to the next row that is not blank. */
static bool take_row(const sf_csv *csv, sf_chunk sample, const char **at, sf_csv_row *row)
{
    for (const char *end = sample.text + sample.bytes; *at < end;) {
        sf_line line = sf_csv_take(csv, at, end, true);
        if (!sf_csv_is_blank(csv, line))
            return needed(sf_csv_split(csv, line, row) ? row : NULL);
    }
    return false;
}

/* The width of most rows, or 0 if there is none. */
static size_t usual_width(const sf_csv *csv, sf_chunk sample, sf_csv_row *row)
{
    size_t widths[ROWS_TO_JUDGE_BY], count = 0;
    for (const char *at = sample.text; count < SF_COUNT(widths) && take_row(csv, sample, &at, row);)
        widths[count++] = row->fault ? 0 : row->cells.count;
    for (size_t i = count; i-- > 0;) {
        size_t alike = 0;
        for (size_t j = 0; j < count; j++)
            alike += widths[j] == widths[i];
        if (2 * alike > count)
            return widths[i];
    }
    return 0;
}

/* Judges by the width that rows have if quotes are plain text. */
static bool has_stray_quotes(char delimiter, sf_chunk sample, sf_csv_row *row)
{
    const sf_csv plain = {.delimiter = {delimiter}},
                 quoted = {.delimiter = {delimiter}, .quoting = true};
    size_t width = usual_width(&plain, sample, row);
    for (const char *at = sample.text, *end = at + sample.bytes; at < end;) {
        sf_line line = sf_csv_take(&quoted, &at, end, true);
        needed(sf_csv_split(&quoted, line, row) ? row : NULL);
        if (sf_csv_swallows_rows(&quoted, line, row, width))
            return true;
    }
    return false;
}

static size_t cells_of(const sf_csv_row *row, content least, content most)
{
    size_t count = 0;
    for (size_t i = 0; i < row->cells.count; i++)
        count += content_of(row->cells.at[i]) >= least && content_of(row->cells.at[i]) <= most;
    return count;
}

static void name_columns(survey *seen, sf_csv_row *row, bool is_header)
{
    if (is_header)
        sf_csv_unescape(row);
    for (size_t i = 0; i < row->cells.count; i++) {
        char name[32];
        sf_line ours = {name, name + snprintf(name, sizeof name, "c%zu", i)};
        survey_column(seen, is_header ? row->cells.at[i] : ours, -1);
    }
}

/* The first full row is the header, unless it has numbers. */
static void survey_rows(sf_csv *csv, sf_chunk sample, sf_csv_row *row, survey *seen)
{
    for (const char *at = sample.text; take_row(csv, sample, &at, row);) {
        if (row->fault || row->cells.count != csv->width)
            continue;
        if (!seen->columns.count) {
            csv->header = cells_of(row, WHOLE_NUMBERS, FRACTIONS) == 0;
            if (csv->header && 2 * cells_of(row, WORDS, WORDS) <= csv->width)
                continue;
            name_columns(seen, row, csv->header);
            if (csv->header)
                continue;
        }
        for (size_t i = 0; i < csv->width; i++)
            survey_cell(seen, &seen->columns.at[i], row->cells.at[i]);
        survey_end_row(seen);
    }
}

/* Commas and spaces are often inside cells, so they count only where nothing else does. */
bool guess_csv(sf_chunk sample, json_t *dataset)
{
    sf_csv_row row = {0};
    sf_csv csv = {0};
    for (const char *delimiter = "\t\1;,| ,"; *delimiter && csv.width < 2; delimiter++) {
        csv.delimiter[0] = *delimiter;
        csv.quoting = !has_stray_quotes(*delimiter, sample, &row);
        csv.width = (uint32_t)usual_width(&csv, sample, &row);
    }
    survey seen = {.is_tabular = true, .may_have_decimal_comma = csv.delimiter[0] != ','};
    survey_rows(&csv, sample, &row, &seen);
    bool fits = seen.rows > 0;
    if (fits) {
        set(dataset, "format", json_string("csv"));
        set(dataset, "delimiter", json_string(csv.delimiter));
        set(dataset, "header", json_boolean(csv.header));
        if (!csv.quoting)
            set(dataset, "quoting", json_false());
        if (!csv.header)
            set(dataset, "columns", survey_names(&seen));
        add_survey(&seen, dataset);
    }
    survey_free(&seen);
    free(row.cells.at);
    return fits;
}

void guess_parquet(const json_t *columns, json_t *dataset)
{
    survey seen = {.is_tabular = true, .rows = 1};
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name = "", *type = NULL;
        int is_list = 0;
        json_unpack(json_array_get(columns, i), "{ss sb ss}", "name", &name, "list", &is_list,
                    "type", &type);
        if (!type || !name[0])
            continue;
        column_summary *each = survey_column(&seen, (sf_line){name, name + strlen(name)}, -1);
        each->from = each->from < 0 ? -1 : (int64_t)i;
        each->content = type[0] == 't' ? WORDS : type[0] == 'r' ? FRACTIONS : WHOLE_NUMBERS;
        each->rows = each->shortest = 1;
        each->longest = 1 + (uint32_t)is_list;
        each->has_large = is_list;
        each->has_more_than_flags = seen.columns.count == 1 && strcasestr(name, "id");
    }
    set(dataset, "format", json_string("parquet"));
    add_survey(&seen, dataset);
    survey_free(&seen);
}
