/* An example of a format: "logfmt", lines of name=value words, as in `label=1 tag=7 tag=8`.
 *
 * A real one goes in a folder of its own under lib/format. All that it needs besides is this line:
 *
 *     lib/format/registry.def: FORMAT(logfmt)
 *
 * It only finds each line's cells. Numbers, hashes, defaults, sampling, compression, commands, the
 * cache and streams then work as for any format. */
#include "format/columns.h"
#include "format/lines.h"

static void add_word(sf_cell_batch *cells, size_t row, const char *start, const char *end)
{
    const char *equals = memchr(start, '=', (size_t)(end - start));
    if (!equals || equals == start) {
        sf_cell_batch_reject(cells, row, "a word is not name=value");
        return;
    }
    uint32_t column = sf_mapping_find_token(cells->mapping, start, (size_t)(equals - start));
    if (column == SF_NOWHERE)
        cells->writer->stats->unknown_tokens++;
    else
        sf_cell_batch_add(cells, row, column, sf_cell_batch_token(cells, equals + 1, end));
}

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    for (sf_line rest = sf_lines_of(split->chunk), line; sf_lines_next(parser, &rest, &line);) {
        size_t row = sf_lines_add_row(parser, line);
        for (const char *start = line.start, *end; start < line.end; start = end + 1) {
            end = memchr(start, ' ', (size_t)(line.end - start));
            end = end ? end : line.end;
            if (start < end)
                add_word(parser->cells, row, start, end);
        }
    }
    return SF_OK;
}

/* A slot reads the words of its own name, or of the names in its "from". */
static sf_result resolve_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    if (!ref.name)
        return sf_fail(error, SF_INVALID, "logfmt's columns have names, not numbers");
    return sf_mapping_add(mapping, ref.name, 0, column, error);
}

const sf_format_ops sf_format_logfmt = {
    .name = "logfmt",
    .stored_id = 1000, /* a real format takes the one that the registry names */
    .resolve_column = resolve_column,
    .count_splits = sf_lines_count_splits, /* so that all threads read a large file at once */
    .read_split = sf_lines_read_split,
    .parse = parse,
};
