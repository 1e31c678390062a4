/* Most rows are plain, with no quote or space, and the vector kernel finds their cells. */
#include "format/csv/csv.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "format/lines.h"

void sf_csv_cutter_free(sf_csv_cutter *cutter)
{
    free(cutter->places.at);
    free(cutter->row.cells.at);
}

static inline bool is_header(const sf_heading *heading, sf_line line)
{
    size_t bytes = (size_t)(line.end - line.start);
    return bytes == heading->header.count &&
           strncasecmp(line.start, heading->header.at, bytes) == 0;
}

uint64_t sf_csv_count(const sf_csv *csv, const sf_heading *heading, sf_chunk chunk, size_t preface)
{
    uint64_t count = 0;
    for (const char *at = chunk.text + preface, *end = chunk.text + chunk.bytes; at < end;) {
        sf_line line = sf_csv_take(csv, &at, end, true);
        count += !sf_csv_is_blank(csv, line) && !is_header(heading, line);
    }
    return count;
}

static void reject_width(sf_cell_batch *batch, size_t row, const sf_heading *heading, size_t cells)
{
    const sf_csv *csv = &batch->mapping->csv;
    const char *advice = sf_other_delimiter(csv, batch->lines[row]);
    sf_line line = batch->lines[row];
    if (memchr(line.start, '\n', (size_t)(line.end - line.start)))
        advice = "; a quoted cell spans lines: if quotes are plain text, set \"quoting\": false";
    if (!advice[0] && cells > heading->width)
        advice = "; a cell that holds the delimiter, as in a decimal comma or a list, needs quotes";
    sf_cell_batch_reject(batch, row, "the row has %zu columns, where %" PRIu32 " were expected%s",
                         cells, heading->width, advice);
}

static void put_plain(sf_cell_batch *batch, size_t row, const sf_heading *heading,
                      const uint32_t *places)
{
    sf_grid_column *column = batch->grid;
#pragma GCC unroll 4
    for (const uint32_t *number = heading->columns,
                        *end = number + batch->mapping->input_columns.count;
         number < end; number++)
        memcpy(&(*column++)[row], places + *number, sizeof(sf_token));
}

static void put_any(sf_csv_cutter *self, sf_cell_batch *batch, size_t row,
                    const sf_heading *heading)
{
    sf_csv_row *cut = &self->row;
    const sf_csv *csv = &batch->mapping->csv;
    bool is_split = sf_csv_split(csv, batch->lines[row], cut);
    bool is_stray = is_split && sf_csv_swallows_rows(csv, batch->lines[row], cut, heading->width);
    bool is_good = is_split && !is_stray && !cut->fault && cut->cells.count == heading->width;
    batch->failed |= !is_split;
    if (is_good)
        sf_csv_unescape(cut);
    else if (is_stray)
        sf_cell_batch_reject(
            batch, row,
            "a quoted cell spans lines that each look like a row; if quotes are plain "
            "text, set \"quoting\": false, or if it is one cell, \"quoting\": true");
    else if (cut->fault)
        sf_cell_batch_reject(batch, row, "%s%s", cut->fault,
                             sf_other_delimiter(csv, batch->lines[row]));
    else
        reject_width(batch, row, heading, cut->cells.count);
    for (size_t i = 0; i < batch->mapping->input_columns.count; i++) {
        sf_line cell = is_good ? cut->cells.at[heading->columns[i]]
                               : (sf_line){batch->text + 1, batch->text + 1};
        batch->grid[i][row].token = sf_cell_batch_token(batch, cell.start, cell.end);
    }
}

/* Its count of cells, or 0 if it is not plain. */
static inline size_t split_plain(sf_csv_cutter *self, const sf_cell_batch *batch, sf_line line)
{
    const char *delimiter = batch->mapping->csv.delimiter;
    size_t bytes = (size_t)(line.end - line.start);
    if (!SF_HAS_VECTORS || !batch->vectors || delimiter[1] || bytes > SF_LONG_LINE ||
        !sf_vec_reserve(&self->places, bytes + SF_VECTOR_SLACK))
        return 0;
    return sf_vector_cells(&batch->splitter, batch->text, (uint32_t)(line.start - batch->text),
                           (uint32_t)(line.end - batch->text), delimiter[0], self->places.at);
}

static void count_continued(sf_parse_stats *stats, sf_line line)
{
    for (const char *at = line.start; (at = memchr(at, '\n', (size_t)(line.end - at))); at++)
        stats->lines++, stats->continued++;
}

void sf_csv_cut(sf_csv_cutter *self, sf_cell_batch *batch, const sf_heading *heading,
                sf_chunk chunk, size_t preface)
{
    const sf_csv *csv = &batch->mapping->csv;
    sf_parse_stats *stats = batch->writer->stats;
    const char *at = chunk.text, *end = at + chunk.bytes;
    while (at < chunk.text + preface) {
        const char *newline = rawmemchr(at, '\n');
        stats->lines++;
        ++*(sf_csv_is_blank(csv, sf_csv_trim(at, newline)) ? &stats->blank : &stats->headers);
        at = newline + 1;
    }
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
        } else if (is_header(heading, line)) {
            stats->headers++;
        } else if (sf_record_writer_wants(batch->writer)) {
            size_t row = sf_cell_batch_begin(batch, line);
            if (cells == heading->width)
                put_plain(batch, row, heading, self->places.at);
            else
                put_any(self, batch, row, heading);
        }
        if (!cells)
            count_continued(stats, line);
    }
}
