/* What formats with one record on each line have in common. */
#pragma once

#include "format/format.h"

#define SF_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Past this, a line is parsed in ways that need less memory, and not in the fastest. */
#define SF_LONG_LINE (256 * SF_KIB)

extern const char sf_stray_return[]; /* the reason for rejecting a line with a CR inside */

/* The ops count_splits and read_split: a split is the lines that start in a range of bytes. */
sf_result sf_lines_count_splits(sf_format_file *file, uint64_t *count, sf_error *error);
sf_result sf_lines_read_split(const sf_format_file *file, uint64_t number, sf_chunk_buffer *text,
                              sf_file_split *split, uint64_t *stored_bytes, sf_error *error);

/* Drops white space at either end, and a byte order mark. The result may be empty. */
sf_line sf_line_trim(const char *start, const char *end);

/* Trims the line at `*at`, and moves on to the next. */
sf_line sf_line_take(const char **at);

/* Takes from `*rest` the next line to parse, trimmed as by sf_line_trim, and counts it and the
 * blank or unsampled lines before it. False at the end, or once the block is full or memory has run
 * out. */
static inline bool sf_lines_next(sf_parser *parser, sf_line *rest, sf_line *line)
{
    sf_record_writer *writer = &parser->writer;
    while (rest->start < rest->end && !(parser->cells && parser->cells->failed) &&
           !sf_record_writer_stops_at(writer, rest->start)) {
        *line = sf_line_take(&rest->start);
        writer->stats->lines++;
        writer->stats->blank += line->start == line->end;
        if (line->start != line->end && sf_record_writer_wants(writer))
            return true;
    }
    return false;
}

/* The first `rest` for that. */
static inline sf_line sf_lines_of(sf_chunk chunk)
{
    return (sf_line){chunk.text, chunk.text + chunk.bytes};
}

/* Starts a row of the cell batch for the line, which is bad if it holds a CR. Returns its number.
 */
size_t sf_lines_add_row(sf_parser *parser, sf_line line);

/* Counts the lines that are not blank. */
uint64_t sf_lines_count(sf_chunk chunk);

/* A bound on the line's words, empty ones too. It is tight only for a long line. */
size_t sf_line_most_words(sf_line line);
