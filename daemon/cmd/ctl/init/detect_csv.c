#include <stdlib.h>

#include "daemon/cmd/ctl/init/detect.h"
#include "daemon/cmd/ctl/init/slots.h"
#include "format/csv/row.h"

enum {
    WIDTH_SAMPLE_ROWS = 100
};

/* Moves on to the next row that is not blank. */
static bool next_row(const sf_csv *csv, sf_chunk sample, const char **at, sf_csv_row *row)
{
    for (const char *end = sample.text + sample.bytes; *at < end;) {
        sf_line line = sf_csv_take(csv, at, end, true);
        if (sf_csv_is_blank(csv, line))
            continue;
        exit_unless(sf_csv_split(csv, line, row));
        return true;
    }
    return false;
}

/* The number of cells that a majority of the first rows have, or 0 if there is no majority. */
static size_t usual_width(const sf_csv *csv, sf_chunk sample, sf_csv_row *row)
{
    size_t widths[WIDTH_SAMPLE_ROWS], count = 0;
    for (const char *at = sample.text; count < SF_COUNT(widths) && next_row(csv, sample, &at, row);)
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

/* Whether quoting would merge lines that are whole rows when quotes are plain text. */
static bool has_stray_quotes(char delimiter, sf_chunk sample, sf_csv_row *row)
{
    const sf_csv plain = {.delimiter = {delimiter}},
                 quoted = {.delimiter = {delimiter}, .quoting = true};
    size_t width = usual_width(&plain, sample, row);
    for (const char *at = sample.text, *end = at + sample.bytes; at < end;) {
        sf_line line = sf_csv_take(&quoted, &at, end, true);
        exit_unless(sf_csv_split(&quoted, line, row));
        if (sf_csv_swallows_rows(&quoted, line, row, width))
            return true;
    }
    return false;
}

static size_t count_cells(const sf_csv_row *row, value_type least, value_type most)
{
    size_t count = 0;
    for (size_t i = 0; i < row->cells.count; i++)
        count +=
            value_type_of(row->cells.at[i]) >= least && value_type_of(row->cells.at[i]) <= most;
    return count;
}

static void name_columns(sample_stats *stats, sf_csv_row *row, bool is_header)
{
    if (is_header)
        sf_csv_unescape(row);
    for (size_t i = 0; i < row->cells.count; i++) {
        if (is_header)
            sample_stats_column(stats, row->cells.at[i], -1);
        else
            sample_stats_numbered(stats, "c", i, -1);
    }
}

/* The first full row is the header, unless it has numbers. */
static void scan_rows(sf_csv *csv, sf_chunk sample, sf_csv_row *row, sample_stats *stats)
{
    for (const char *at = sample.text; next_row(csv, sample, &at, row);) {
        if (row->fault || row->cells.count != csv->width)
            continue;
        if (!stats->columns.count) {
            csv->header = count_cells(row, INTEGERS, FLOATS) == 0;
            if (csv->header && 2 * count_cells(row, STRINGS, STRINGS) <= csv->width)
                continue;
            name_columns(stats, row, csv->header);
            if (csv->header)
                continue;
        }
        for (size_t i = 0; i < csv->width; i++)
            sample_stats_add_cell(stats, &stats->columns.at[i], row->cells.at[i]);
        sample_stats_end_row(stats);
    }
}

/* Commas and spaces are often inside cells, so they count only where nothing else does. */
bool detect_csv(sf_chunk sample, json_t *dataset)
{
    sf_csv_row row = {0};
    sf_csv csv = {0};
    for (const char *delimiter = "\t\1;,| ,"; *delimiter && csv.width < 2; delimiter++) {
        csv.delimiter[0] = *delimiter;
        csv.quoting = !has_stray_quotes(*delimiter, sample, &row);
        csv.width = (uint32_t)usual_width(&csv, sample, &row);
    }
    sample_stats stats = {.is_tabular = true, .may_have_decimal_comma = csv.delimiter[0] != ','};
    scan_rows(&csv, sample, &row, &stats);
    bool fits = stats.rows > 0;
    if (fits) {
        set_key(dataset, "format", json_string("csv"));
        set_key(dataset, "delimiter", json_string(csv.delimiter));
        set_key(dataset, "header", json_boolean(csv.header));
        if (!csv.quoting)
            set_key(dataset, "quoting", json_false());
        if (!csv.header)
            set_key(dataset, "columns", column_names_of(&stats));
        add_slots(&stats, dataset);
    }
    sample_stats_free(&stats);
    free(row.cells.at);
    return fits;
}
