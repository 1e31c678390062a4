/* Most rows are plain: one line, with no control character, and no quote but those around a cell.
 * The vector kernel finds their cells. */
#include "format/csv/csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "format/columns.h"
#include "format/csv/header.h"
#include "format/first_bytes.h"
#include "format/lines.h"

/* A parser's scratch memory. */
typedef struct {
    const sf_csv *csv;
    SF_VEC(uint32_t) positions; /* of a plain row's delimiters */
    SF_VEC(sf_token) stripped;  /* its cells, if it has quotes or spaces; else none */
    sf_csv_row row;
} csv_parser;

/* A file's headers, one for each attempt of its command, the latest first. */
typedef SLIST_HEAD(, sf_csv_header) header_list;

/* ---- Rows ---- */

static inline bool is_header(const sf_csv_header *header, sf_line line)
{
    size_t bytes = (size_t)(line.end - line.start);
    return bytes == header->text.count && strncasecmp(line.start, header->text.at, bytes) == 0;
}

static uint64_t count_records(const sf_format_spec *spec, const sf_file_split *split)
{
    const sf_csv *csv = spec->options;
    const sf_csv_header *header = split->header;
    const char *end = split->chunk.text + split->chunk.bytes;
    uint64_t count = 0;
    for (const char *at = split->chunk.text + split->header_bytes; at < end;) {
        sf_line line = sf_csv_take(csv, &at, end, true);
        count += !sf_csv_is_blank(csv, line) && !is_header(header, line);
    }
    return count;
}

static void reject_width(const sf_csv *csv, sf_cell_batch *batch, size_t row,
                         const sf_csv_header *header, size_t cells)
{
    const char *advice = sf_other_delimiter(csv, batch->lines[row]);
    sf_line line = batch->lines[row];
    if (memchr(line.start, '\n', (size_t)(line.end - line.start)))
        advice = "; a quoted cell spans lines: if quotes are plain text, set \"quoting\": false";
    if (!advice[0] && cells > header->width)
        advice = "; a cell that holds the delimiter, as in a decimal comma or a list, needs quotes";
    sf_cell_batch_reject(batch, row, "the row has %zu columns, where %" PRIu32 " were expected%s",
                         cells, header->width, advice);
}

static void put_plain(const csv_parser *self, sf_cell_batch *batch, size_t row,
                      const sf_csv_header *header)
{
    const char *tokens =
        self->stripped.count ? (char *)self->stripped.at : (char *)self->positions.at;
    size_t stride = self->stripped.count ? sizeof(sf_token) : sizeof(uint32_t);
    sf_grid_column *column = batch->grid;
#pragma GCC unroll 4
    for (const uint32_t *number = header->columns,
                        *end = number + batch->mapping->input_columns.count;
         number < end; number++)
        memcpy(&(*column++)[row], tokens + *number * stride, sizeof(sf_token));
}

static void put_constants(sf_cell_batch *batch, size_t row, const sf_csv_header *header)
{
    for (size_t i = 0; i < header->constants.count; i++)
        batch->grid[header->constants.at[i].input_column][row].token =
            header->constants.at[i].token;
}

/* The rest of a line may be absent. But if all of a line is one cell that starts with a number,
 * that may also mean another delimiter. */
static bool fits(const sf_csv *csv, sf_line line, const sf_csv_row *row,
                 const sf_csv_header *header)
{
    if (!csv->has_rest)
        return row->cells.count == header->width;
    bool is_suspect = row->cells.count == 1 && isdigit((unsigned char)*line.start) &&
                      *sf_other_delimiter(csv, line);
    return row->cells.count + !is_suspect >= header->width;
}

static void put_any(csv_parser *self, sf_cell_batch *batch, size_t row, const sf_csv_header *header)
{
    sf_csv_row *parsed = &self->row;
    const sf_csv *csv = self->csv;
    bool is_split = sf_csv_split(csv, batch->lines[row], parsed);
    bool is_stray = is_split && sf_csv_swallows_rows(csv, batch->lines[row], parsed, header->width);
    bool is_good =
        is_split && !is_stray && !parsed->fault && fits(csv, batch->lines[row], parsed, header);
    if (is_good)
        sf_csv_unescape(parsed);
    if (is_good && csv->has_rest) {
        is_split = sf_csv_join_rest(csv, batch->lines[row], parsed);
        is_good = is_split && !parsed->fault;
    }
    batch->failed |= !is_split;
    if (is_stray)
        sf_cell_batch_reject(
            batch, row,
            "a quoted cell spans lines that each look like a row; if quotes are plain "
            "text, set \"quoting\": false, or if it is one cell, \"quoting\": true");
    else if (parsed->fault)
        sf_cell_batch_reject(batch, row, "%s%s", parsed->fault,
                             sf_other_delimiter(csv, batch->lines[row]));
    else if (!is_good)
        reject_width(csv, batch, row, header, parsed->cells.count);
    for (size_t i = 0; i < batch->mapping->input_columns.count; i++) {
        sf_line cell = is_good ? parsed->cells.at[header->columns[i]]
                               : (sf_line){batch->text + 1, batch->text + 1};
        batch->grid[i][row].token = sf_cell_batch_token(batch, cell.start, cell.end);
    }
}

/* Takes the quotes and the padding off each cell. False if that does not account for all of the
 * row's quotes: the kernel's reading of them is then not the grammar's. */
static bool strip_cells(csv_parser *self, const char *text, size_t cells, sf_row_marks marks)
{
    const uint32_t *positions = self->positions.at;
    if (!sf_vec_reserve(&self->stripped, cells))
        return false;
    sf_token *tokens = self->stripped.at;
    for (size_t i = 0; i < cells; i++) {
        uint32_t before = positions[i], after = positions[i + 1];
        uint32_t is_quoted =
            (after - before > 2) & (text[before + 1] == '"') & (text[after - 1] == '"');
        tokens[i] = (sf_token){before + is_quoted, after - is_quoted};
        marks.quotes -= 2 * is_quoted;
    }
    for (size_t i = 0; marks.has_spaces && self->csv->delimiter[0] != ' ' && i < cells; i++)
        sf_token_trim(text, &tokens[i]);
    self->stripped.count = cells;
    return !marks.quotes;
}

/* Returns the row's count of cells, or 0 if the row is not plain. */
static inline size_t split_plain(csv_parser *self, const sf_cell_batch *batch, sf_line line)
{
    const sf_csv *csv = self->csv;
    size_t bytes = (size_t)(line.end - line.start);
    if (!batch->simd->split_cells || csv->delimiter[1] || bytes > SF_LONG_LINE ||
        !sf_vec_reserve(&self->positions, bytes + SF_VECTOR_SLACK))
        return 0;
    sf_row_marks marks;
    size_t cells = batch->simd->split_cells(batch->text, (uint32_t)(line.start - batch->text),
                                            (uint32_t)(line.end - batch->text), csv->delimiter[0],
                                            self->positions.at, &marks);
    self->stripped.count = 0;
    if (marks.has_controls || (marks.quotes && !csv->quoting))
        return 0;
    if (!marks.quotes && !marks.has_spaces)
        return cells;
    return !csv->has_rest && strip_cells(self, batch->text, cells, marks) ? cells : 0;
}

/* Makes one cell of the rest of a plain row. False if sf_csv_join_rest has more to do than that. */
static inline bool join_plain_rest(const sf_csv *csv, uint32_t *positions, size_t cells)
{
    if (cells < csv->width || positions[cells] - positions[cells - 1] == 1)
        return false;
    for (size_t i = 0; csv->delimiter[0] == ' ' && i < csv->width; i++)
        if (positions[i + 1] - positions[i] == 1)
            return false;
    positions[csv->width] = positions[cells];
    return true;
}

static void count_continued(sf_parse_stats *stats, sf_line line)
{
    for (const char *at = line.start; (at = memchr(at, '\n', (size_t)(line.end - at))); at++) {
        stats->lines++;
        stats->continued++;
    }
}

/* The split has no header if all of it is titles. */
static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    csv_parser *self = parser->state;
    const sf_csv *csv = self->csv;
    const sf_csv_header *header = split->header;
    sf_cell_batch *batch = parser->cells;
    sf_parse_stats *stats = batch->writer->stats;
    const char *at = split->chunk.text, *end = at + split->chunk.bytes;
    while (at < split->chunk.text + split->header_bytes) {
        const char *newline = rawmemchr(at, '\n');
        bool is_blank = sf_csv_is_blank(csv, sf_csv_trim(at, newline));
        stats->lines++;
        stats->blank += is_blank;
        stats->headers += !is_blank;
        at = newline + 1;
    }
    if (at == end) /* and there may be no header yet */
        return SF_OK;
    batch->grid_texts = (const char *const *)header->constant_texts.at;
    while (at < end && !sf_record_writer_stops_at(batch->writer, at)) {
        const char *newline = rawmemchr(at, '\n');
        sf_line line = sf_csv_trim(at, newline);
        size_t cells = split_plain(self, batch, line);
        if (cells)
            at = newline + 1;
        else
            line = sf_csv_take(csv, &at, end, true);
        stats->lines++;
        if (sf_csv_is_blank(csv, line)) {
            stats->blank++;
        } else if (is_header(header, line)) {
            stats->headers++;
        } else if (sf_record_writer_wants(batch->writer)) {
            size_t row = sf_record_assembler_add_row(parser->assembler, line);
            if (csv->has_rest ? join_plain_rest(csv, self->positions.at, cells)
                              : cells == header->width)
                put_plain(self, batch, row, header);
            else
                put_any(self, batch, row, header);
            put_constants(batch, row, header);
        }
        if (!cells)
            count_continued(stats, line);
    }
    return SF_OK;
}

static bool parser_init(sf_parser *parser)
{
    sf_growth_hook *growth_hook = parser->writer.growth_hook;
    csv_parser *self = parser->state = malloc(sizeof *self);
    if (self)
        *self = (csv_parser){.csv = parser->spec->options,
                             .positions.growth_hook = growth_hook,
                             .stripped.growth_hook = growth_hook,
                             .row.cells.growth_hook = growth_hook};
    return self != NULL;
}

static void parser_free(sf_parser *parser)
{
    csv_parser *self = parser->state;
    free(self->positions.at);
    free(self->stripped.at);
    free(self->row.cells.at);
    free(self);
}

/* ---- Files ---- */

static sf_framing framing(const sf_format_spec *spec, const sf_schema *input_schema)
{
    return (sf_framing){.whole = sf_csv_whole, .context = spec->options};
}

static sf_result read_header(sf_format_file *file, sf_file_split *split, bool is_last,
                             sf_error *error)
{
    if (!file->state && !(file->state = calloc(1, sizeof(header_list))))
        return sf_fail_memory(error);
    header_list *headers = file->state;
    if (split->is_first) {
        SF_TRY(sf_check_first_bytes(split->chunk, true, error));
        sf_csv_header *fresh = calloc(1, sizeof *fresh);
        if (!fresh)
            return sf_fail_memory(error);
        fresh->path = file->path;
        fresh->text.growth_hook = file->growth_hook;
        SLIST_INSERT_HEAD(headers, fresh, link);
    }
    sf_csv_header *header = SLIST_FIRST(headers);
    if (!header->width)
        SF_TRY(sf_csv_header_read(header, file->spec->options, file->spec->mapping, split->chunk,
                                  is_last, &split->header_bytes, error));
    split->header = header->width ? header : NULL;
    return SF_OK;
}

static void close_file(sf_format_file *file)
{
    header_list *headers = file->state;
    while (!SLIST_EMPTY(headers)) {
        sf_csv_header *header = SLIST_FIRST(headers);
        SLIST_REMOVE_HEAD(headers, link);
        sf_csv_header_free(header);
        free(header);
    }
    free(headers);
}

/* ---- Columns ---- */

static bool find_number(const sf_csv *csv, const char *name, uint32_t *number)
{
    for (*number = 0; *number < csv->columns.count; ++*number)
        if (strcmp(csv->columns.at[*number], name) == 0)
            return true;
    return sf_column_name_is_number(name, number);
}

static sf_result resolve_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    const sf_csv *csv = options;
    if (sf_csv_reads_names(csv))
        return sf_resolve_table_column(options, mapping, ref, column, error);
    if (ref.name && (csv->width || !sf_column_ref_is_bare_prefix(ref)) &&
        !find_number(csv, ref.name, &ref.number))
        return sf_mapping_add(mapping, ref.name, 0, column, error); /* a partition folder's */
    if (csv->width && ref.number >= csv->width)
        return sf_fail(error, SF_INVALID,
                       "there are %" PRIu32 " \"columns\", and they count from 0", csv->width);
    return sf_mapping_add(mapping, NULL, ref.number, column, error);
}

const sf_format_ops sf_format_csv = {
    .name = "csv",
    .stored_id = 7,
    .flags = SF_FORMAT_GRID,
    .resolve_column = resolve_column,
    .framing = framing,
    .read_header = read_header,
    .count_records = count_records,
    .close_file = close_file,
    .parser_init = parser_init,
    .parser_free = parser_free,
    .parse = parse,
};
