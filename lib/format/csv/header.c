/* The header is the first row that has every column which a slot names, other than those that
 * partition folders give. */
#include "format/csv/header.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "format/csv/partition.h"
#include "format/lines.h"
#include "transform/list_items.h"

typedef struct {
    sf_csv_header *header;
    const sf_csv *csv;
    const sf_mapping *mapping;
    sf_line line;
    sf_csv_row row;
    sf_error *error;
} search;

static size_t occurrences(sf_line line, char byte)
{
    size_t count = 0;
    for (const char *at = line.start; at < line.end; at++)
        count += *at == byte;
    return count;
}

const char *sf_other_delimiter(const sf_csv *csv, sf_line line)
{
    static const char *const advice[] = {",; it has commas: set \"delimiter\": \",\"",
                                         "\t; it has tabs: set \"delimiter\": \"\\t\"",
                                         ";; it has semicolons: set \"delimiter\": \";\"",
                                         "|; it has bars: set \"delimiter\": \"|\"",
                                         "\1; it has the byte 1: set \"delimiter\": \"\\u0001\""};
    const char *best = "?";
    size_t most = occurrences(line, csv->delimiter[0]);
    for (size_t i = 0; i < SF_COUNT(advice); i++) {
        size_t count = occurrences(line, advice[i][0]);
        best = count > most ? advice[i] : best;
        most = sf_max(most, count);
    }
    if (most == 0 && occurrences(line, ' '))
        return "; it has spaces: set \"delimiter\": \" \"";
    return best + 1;
}

static size_t bytes_of(sf_line text)
{
    return (size_t)(text.end - text.start);
}

/* ---- Names ---- */

static bool cell_is(sf_line cell, const char *name,
                    int (*compare)(const char *, const char *, size_t))
{
    return bytes_of(cell) == strlen(name) && compare(cell.start, name, bytes_of(cell)) == 0;
}

/* Case counts only where it must. Sets `*second` if the name is ambiguous. */
static uint32_t column_named(const sf_csv_row *row, const char *name, uint32_t *second)
{
    uint32_t first = *second = SF_NOWHERE;
    for (int exact = 1; exact >= 0 && first == SF_NOWHERE; exact--)
        for (uint32_t i = 0; i < row->cells.count && *second == SF_NOWHERE; i++)
            if (cell_is(row->cells.at[i], name, exact ? strncmp : strncasecmp))
                *(first == SF_NOWHERE ? &first : second) = i;
    return first;
}

static bool is_in_path(const search *self, const sf_input_column *input_column, sf_line *value)
{
    return input_column->name && self->header->path &&
           sf_partition_find(self->header->path, input_column->name, value);
}

/* Returns how many input columns the row or the path has, and the first that they lack. */
static size_t locate(search *self, const sf_input_column **lacking)
{
    size_t found = 0;
    for (size_t i = self->mapping->input_columns.count; i-- > 0;) {
        const sf_input_column *input_column = &self->mapping->input_columns.at[i];
        uint32_t column = self->header->columns[i] =
            !input_column->name ? input_column->number
            : sf_csv_reads_names(self->csv)
                ? column_named(&self->row, input_column->name, &(uint32_t){0})
                : SF_NOWHERE;
        bool is_found =
            column < self->row.cells.count || is_in_path(self, input_column, &(sf_line){0});
        found += is_found;
        *lacking = is_found ? *lacking : input_column;
    }
    return found;
}

/* ---- Partition folders ---- */

/* The text has margins, as a chunk has. */
static bool add_constant(search *self, uint32_t input_column, sf_line value)
{
    sf_csv_header *header = self->header;
    sf_strings *texts = &header->constant_texts;
    while (texts->count < self->mapping->input_columns.count)
        if (!sf_vec_push(texts, NULL))
            return false;
    size_t bytes = bytes_of(value) + 2 * (size_t)SF_TEXT_MARGIN;
    char *text = texts->at[input_column] = malloc(bytes);
    if (!text)
        return false;
    memset(text, '\n', bytes);
    const char *end = sf_percent_decode(value, text + SF_TEXT_MARGIN);
    sf_line cell = sf_item_trim(text + SF_TEXT_MARGIN, end);
    sf_csv_constant constant = {input_column,
                                {(uint32_t)(cell.start - 1 - text), (uint32_t)(cell.end - text)}};
    header->columns[input_column] = 0; /* any cell will do, since the constant replaces it */
    return sf_vec_push(&header->constants, constant);
}

/* For each column that is not in the file. */
static sf_result add_constants(search *self)
{
    for (uint32_t i = 0; i < self->mapping->input_columns.count; i++) {
        const sf_input_column *input_column = &self->mapping->input_columns.at[i];
        sf_line value;
        if (self->header->columns[i] != SF_NOWHERE)
            continue;
        if (!is_in_path(self, input_column, &value))
            return sf_fail(self->error, SF_DATA,
                           "no header names the column %s, and no partition folder does: list it "
                           "in the dataset's \"columns\", or give the slot's \"from\" as a number",
                           sf_input_column_describe(input_column).text);
        if (!add_constant(self, i, value))
            return sf_fail_memory(self->error);
    }
    return SF_OK;
}

/* ---- Judging a row ---- */

static bool is_number(sf_line cell, double *value)
{
    return bytes_of(cell) && *cell.start <= '9' &&
           sf_parse_double(cell.start, cell.end, value) == SF_NUMBER_OK;
}

/* pandas names columns by their numbers. */
static bool looks_like_record(const search *self)
{
    size_t filled = 0, numbers = 0;
    for (size_t i = 0; i < self->row.cells.count; i++) {
        double value;
        filled += bytes_of(self->row.cells.at[i]) > 0;
        numbers += is_number(self->row.cells.at[i], &value) && value != (double)i;
    }
    return numbers && 2 * filled > self->row.cells.count;
}

/* Whether the row has a column that a slot names. */
static bool has_names(const search *self)
{
    for (size_t i = 0; i < self->mapping->input_columns.count; i++)
        if (self->mapping->input_columns.at[i].name && self->header->columns[i] != SF_NOWHERE)
            return true;
    return false;
}

/* With no name to look for, a title is known by being one cell, however many follow empty. */
static bool is_padded_title(const sf_csv_row *row)
{
    for (size_t i = 1; i < row->cells.count; i++)
        if (bytes_of(row->cells.at[i]))
            return false;
    return row->cells.count > 1;
}

static void add_title(search *self, size_t found, const sf_input_column *lacking)
{
    sf_csv_header *header = self->header;
    size_t score = found * SF_MAX_LINE_BYTES + sf_min(bytes_of(self->line), 1000) * !found + 1;
    bool is_record = looks_like_record(self);
    header->above[header->titles].line = header->lines;
    header->above[header->titles++].width = is_record ? self->row.cells.count : 0;
    if (score <= header->best_found || (header->best_found && !found && header->titles > 3))
        return;
    char shown[200];
    const char *advice = sf_other_delimiter(self->csv, self->line);
    if (!advice[0])
        advice = is_record ? "; if there is no header, set \"header\": false and give each slot's "
                             "\"from\" as a number"
                           : "; a slot's \"from\" names its column";
    header->best_found = score;
    sf_error_set(&header->best, SF_DATA, "the header lacks %s%s%s (line %" PRIu64 ": '%s')",
                 lacking && lacking->name ? "the column " : "",
                 lacking ? sf_input_column_describe(lacking).text : "names", advice, header->lines,
                 sf_escape(shown, sizeof shown, self->line.start, bytes_of(self->line)));
}

static sf_result check_input_columns(const search *self)
{
    for (size_t i = 0; i < self->mapping->input_columns.count; i++) {
        const sf_input_column *input_column = &self->mapping->input_columns.at[i];
        char digits[16];
        uint32_t second;
        snprintf(digits, sizeof digits, "%" PRIu32, input_column->number);
        uint32_t first =
            column_named(&self->row, input_column->name ? input_column->name : digits, &second);
        if (input_column->name && second != SF_NOWHERE)
            return sf_fail(self->error, SF_DATA,
                           "columns %" PRIu32 " and %" PRIu32
                           " are both named '%s': give \"from\" as a number",
                           first, second, input_column->name);
        if (input_column->is_run && first != SF_NOWHERE && first != input_column->number)
            return sf_fail(
                self->error, SF_DATA,
                "a run of bare numbers in \"from\" counts columns from 0, but column %" PRIu32
                " is named '%s': list the names as strings, or the numbers as numbers",
                first, digits);
    }
    return SF_OK;
}

static sf_result adopt_header(search *self)
{
    sf_csv_header *header = self->header;
    if (!has_names(self) && looks_like_record(self))
        return sf_fail(self->error, SF_DATA,
                       "line %" PRIu64 " looks like a record, not a header: set \"header\": false",
                       header->lines);
    for (size_t i = 0; i < header->titles; i++)
        if (header->above[i].width == self->row.cells.count)
            return sf_fail(self->error, SF_DATA,
                           "line %" PRIu64
                           " looks like a record, but the header is below it, on line %" PRIu64,
                           header->above[i].line, header->lines);
    SF_TRY(check_input_columns(self));
    SF_TRY(add_constants(self));
    header->width = self->csv->width ? self->csv->width : (uint32_t)self->row.cells.count;
    return SF_OK;
}

/* For a file with no header, whose first row this is. */
static sf_result adopt_numbers(search *self)
{
    const sf_mapping *mapping = self->mapping;
    locate(self, &(const sf_input_column *){NULL});
    SF_TRY(add_constants(self));
    self->header->width = self->csv->width
                              ? self->csv->width
                              : (uint32_t)sf_max(self->row.cells.count, mapping->numbered);
    return SF_OK;
}

static sf_result examine_row(search *self)
{
    sf_csv_header *header = self->header;
    const sf_mapping *mapping = self->mapping;
    const sf_input_column *lacking = NULL;
    if (memchr(self->line.start, '\0', bytes_of(self->line)) || (uint8_t)*self->line.start >= 0xFE)
        return sf_fail(self->error, SF_DATA,
                       "the file is UTF-16 or binary: save it as UTF-8, or set \"pipe_command\": "
                       "\"iconv -f UTF-16 -t UTF-8\"");
    if (!self->csv->header)
        return adopt_numbers(self);
    if (self->row.fault == sf_stray_return)
        return sf_fail(self->error, SF_DATA, "%s", self->row.fault);

    header->text.count = 0;
    if (!sf_vec_reserve(&header->text, bytes_of(self->line)))
        return sf_fail_memory(self->error);
    header->text.count = bytes_of(self->line);
    memcpy(header->text.at, self->line.start, header->text.count);
    sf_csv_unescape(&self->row);
    size_t found = self->row.fault ? 0 : locate(self, &lacking);
    if (found == mapping->input_columns.count && (has_names(self) || !is_padded_title(&self->row)))
        return adopt_header(self);
    if (header->titles == SF_MOST_TITLES) {
        *self->error = header->best;
        return header->best.result;
    }
    add_title(self, found, lacking);
    return SF_OK;
}

static sf_result read_rows(search *self, sf_chunk chunk, size_t *header_bytes)
{
    sf_csv_header *header = self->header;
    const sf_csv *csv = self->csv;
    for (const char *at = chunk.text, *end = at + chunk.bytes; at < end && !header->width;) {
        self->line = sf_csv_take(csv, &at, end, true);
        header->lines++;
        if (!sf_csv_split(csv, self->line, &self->row))
            return sf_fail_memory(self->error);
        if (!sf_csv_is_blank(csv, self->line))
            SF_TRY(examine_row(self));
        header->lines += occurrences(self->line, '\n');
        if (csv->header || !header->width)
            *header_bytes = (size_t)(at - chunk.text);
    }
    return SF_OK;
}

sf_result sf_csv_header_read(sf_csv_header *header, const sf_csv *csv, const sf_mapping *mapping,
                             sf_chunk chunk, bool is_last, size_t *header_bytes, sf_error *error)
{
    *header_bytes = 0;
    if (!header->columns &&
        !(header->columns = calloc(mapping->input_columns.count, sizeof *header->columns)))
        return sf_fail_memory(error);
    search self = {.header = header,
                   .csv = csv,
                   .mapping = mapping,
                   .row.cells.growth_hook = header->text.growth_hook,
                   .error = error};
    sf_result result = read_rows(&self, chunk, header_bytes);
    free(self.row.cells.at);
    if (result == SF_OK && is_last && !header->width && header->titles) {
        *error = header->best;
        return header->best.result;
    }
    return result;
}

void sf_csv_header_free(sf_csv_header *header)
{
    free(header->columns);
    free(header->text.at);
    free(header->constants.at);
    sf_strings_free(&header->constant_texts);
}
