#include "format/parquet/parquet.h"

#include <stdlib.h>

#include "format/columns.h"
#include "format/frames.h"

/* The rows of one column that have not been read yet. */
typedef struct {
    const uint32_t *counts;
    const sf_cell *cells;
    const uint8_t *gaps; /* or NULL */
    uint32_t text_at;    /* the offset of its tokens' text from the cell batch's */
} column_rest;

static uint64_t size_of(const void *header)
{
    const sf_column_frame *frame = header;
    bool is_sound = frame->magic == SF_COLUMN_FRAME_MAGIC && frame->bytes >= sizeof *frame &&
                    frame->bytes % 8 == 0;
    return is_sound ? frame->bytes : 0;
}

static uint64_t records_in(const void *header)
{
    return ((const sf_column_frame *)header)->rows;
}

/* Takes a padded part of a frame. NULL if it does not fit, or an earlier part did not. */
static const void *take(const char **at, const char *end, uint64_t bytes)
{
    const char *start = *at;
    if (!start || bytes > (size_t)(end - start))
        return *at = NULL;
    *at += sf_round_up(bytes, 8);
    return start;
}

static bool open_column(sf_cell_batch *batch, size_t input_column, uint32_t rows, const char **at,
                        const char *end, column_rest *out)
{
    const sf_frame_column *column = take(at, end, sizeof *column);
    if (!column || column->type > SF_REALS ||
        column->unit > (column->type == SF_SIGNED ? SF_NANOSECONDS : SF_NO_UNIT))
        return false;
    out->counts = take(at, end, rows * sizeof *out->counts);
    out->cells = take(at, end, column->count * sizeof *out->cells);
    out->gaps = column->has_gaps ? take(at, end, column->count) : NULL;
    const char *text = take(at, end, column->text_bytes);
    if (!text)
        return false;
    uint64_t total = 0;
    for (size_t row = 0; row < rows; row++)
        total += out->counts[row];
    for (size_t i = 0; column->type == SF_TOKENS && i < column->count; i++) {
        sf_token token = out->cells[i].token;
        if (token.before >= token.after || token.after >= column->text_bytes ||
            text[token.after] != '\n')
            return false;
    }
    batch->columns[input_column].type = (sf_cell_type)column->type;
    batch->columns[input_column].unit = (sf_time_unit)column->unit;
    batch->columns[input_column].exact_bits = column->exact_bits;
    out->text_at = (uint32_t)(text - batch->text);
    return total == column->count;
}

static void put_cells(sf_cell_batch *batch, size_t row, uint32_t input_column,
                      const column_rest *from)
{
    sf_cell_batch_column *column = &batch->columns[input_column];
    size_t count = *from->counts;
    if (!sf_vec_reserve(&column->cells, count + SF_VECTOR_SLACK) ||
        (from->gaps && !sf_vec_reserve(&column->gaps, count))) {
        batch->failed = true;
        return;
    }
    sf_cell *cells = column->cells.at + column->cells.count;
    for (size_t i = 0; i < count; i++)
        cells[i] = from->cells[i];
    for (size_t i = 0; column->type == SF_TOKENS && i < count; i++) {
        sf_token *token = &cells[i].token;
        *token = (sf_token){token->before + from->text_at, token->after + from->text_at};
        bool is_empty = token->after - token->before == 1;
        count -= is_empty && count == 1; /* an empty cell alone is missing, and no list */
        column->has_gaps |= is_empty && count;
    }
    for (size_t i = 0; from->gaps && i < count; i++)
        column->has_gaps |= column->gaps.at[column->gaps.count++] = from->gaps[i];
    column->cells.count += count;
    column->counts[row] = (uint32_t)count;
}

static sf_result parse_frame(sf_parser *parser, const void *header, sf_error *error)
{
    const sf_column_frame *frame = header;
    sf_cell_batch *batch = parser->cells;
    column_rest *columns = parser->state;
    uint32_t count = (uint32_t)batch->mapping->input_columns.count;
    const char *at = (const char *)(frame + 1), *end = (const char *)frame + frame->bytes;
    for (uint32_t i = 0; i < count; i++)
        if (!open_column(batch, i, frame->rows, &at, end, &columns[i]))
            return sf_fail(error, SF_DATA, "a column from the Parquet reader is damaged");
    sf_record_writer *writer = batch->writer;
    uint32_t done = 0;
    for (; done < frame->rows && !sf_record_writer_stops_at(writer, (const char *)frame); done++) {
        bool is_new = done >= writer->skip;
        writer->stats->lines += is_new;
        bool is_wanted = is_new && sf_record_writer_wants(writer);
        size_t row = is_wanted ? sf_record_assembler_add_row(parser->assembler, (sf_line){0}) : 0;
        for (uint32_t i = 0; i < count; i++) {
            if (is_wanted)
                put_cells(batch, row, i, &columns[i]);
            if (columns[i].gaps)
                columns[i].gaps += *columns[i].counts;
            columns[i].cells += *columns[i].counts++;
        }
    }
    writer->skip = writer->rest ? done : 0;
    /* The next frame's columns may have other types. */
    return sf_record_assembler_finish(parser->assembler) ? SF_OK : sf_fail_memory(error);
}

static const sf_frame_ops frames = {
    .sender = "Parquet reader",
    .header_bytes = sizeof(sf_column_frame),
    .size_of = size_of,
    .records_in = records_in,
    .parse = parse_frame,
};

static sf_framing framing(const sf_format_spec *spec, const sf_schema *input_schema)
{
    return sf_frames_framing(&frames);
}

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    return sf_frames_parse(&frames, parser, split->chunk, error);
}

static bool parser_init(sf_parser *parser)
{
    parser->state = calloc(parser->spec->mapping->input_columns.count, sizeof(column_rest));
    return parser->state != NULL;
}

static void parser_free(sf_parser *parser)
{
    free(parser->state);
}

/* Nothing of an unused slot is fetched. */
static sf_result resolve_column(const void *options, sf_mapping *mapping, sf_column_ref ref,
                                uint32_t *column, sf_error *error)
{
    *column = SF_NOWHERE;
    return ref.slot->used ? sf_resolve_table_column(options, mapping, ref, column, error) : SF_OK;
}

const sf_format_ops sf_format_parquet = {
    .name = "parquet",
    .stored_id = 8,
    .flags = SF_FORMAT_TYPED,
    .resolve_column = resolve_column,
    .framing = framing,
    .process_name = "Parquet reader",
    .process_bytes = 150 * SF_MIB,
    .parser_init = parser_init,
    .parser_free = parser_free,
    .parse = parse,
};
