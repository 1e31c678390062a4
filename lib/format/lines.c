#include "format/lines.h"

#include "base/number.h"

const char sf_stray_return[] = "the line holds a carriage return: lines must end in LF or CRLF";

/* A byte order mark can start any line, because people join files with cat. */
inline sf_line sf_line_trim(const char *start, const char *end)
{
    if (SF_UNLIKELY(*start == SF_BYTE_ORDER_MARK[0]) && end - start >= 3 &&
        memcmp(start, SF_BYTE_ORDER_MARK, 3) == 0)
        start += 3;
    while (end > start && sf_is_space(end[-1]))
        end--;
    while (start < end && sf_is_space(*start))
        start++;
    return (sf_line){start, end};
}

inline sf_line sf_line_take(const char **at)
{
    const char *start = *at, *newline = rawmemchr(start, '\n');
    *at = newline + 1;
    return sf_line_trim(start, newline);
}

uint64_t sf_lines_count(sf_chunk chunk)
{
    uint64_t count = 0;
    for (const char *at = chunk.text; at < chunk.text + chunk.bytes;) {
        sf_line line = sf_line_take(&at);
        count += line.start != line.end;
    }
    return count;
}

size_t sf_line_most_words(sf_line line)
{
    size_t bytes = (size_t)(line.end - line.start), spaces = 0;
    for (size_t i = 0; bytes > SF_LONG_LINE && i < bytes; i++)
        spaces += (unsigned char)line.start[i] <= ' ';
    return bytes > SF_LONG_LINE ? spaces + 1 : bytes;
}

size_t sf_lines_add_row(sf_parser *parser, sf_line line)
{
    size_t row = sf_record_assembler_add_row(parser->assembler, line);
    if (SF_UNLIKELY(memchr(line.start, '\r', (size_t)(line.end - line.start))))
        sf_cell_batch_reject(parser->cells, row, "%s", sf_stray_return);
    return row;
}

sf_result sf_lines_count_splits(sf_format_file *file, uint64_t *count, sf_error *error)
{
    if (file->bytes > file->split_bytes)
        *count = sf_ceil_div(file->bytes, file->split_bytes);
    return SF_OK;
}

sf_result sf_lines_read_split(const sf_format_file *file, uint64_t number, sf_chunk_buffer *text,
                              sf_file_split *split, uint64_t *stored_bytes, sf_error *error)
{
    uint64_t start = number * file->split_bytes;
    uint64_t stop = sf_min(start + file->split_bytes, file->bytes);
    SF_TRY(sf_chunk_of_range(file->fd, file->bytes, start, stop, text, &split->chunk, error));
    *stored_bytes = stop - start;
    return SF_OK;
}
