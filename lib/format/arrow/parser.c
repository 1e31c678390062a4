#include "format/arrow/parser.h"

#include <stdlib.h>

#include "format/arrow/cells.h"

#define MOST_VALUES 16384 /* in lists, of a cell batch that has several rows: it stays in cache */

typedef struct {
    sf_missing_numbers missing;
    SF_VEC(const uint32_t *) lists; /* the offsets of the frame's list columns */
} arrow_parser;

static uint64_t values_in(const arrow_parser *self, uint32_t first, size_t rows)
{
    uint64_t values = 0;
    for (size_t i = 0; i < self->lists.count; i++)
        values += self->lists.at[i][first + rows] - self->lists.at[i][first];
    return values;
}

static size_t rows_to_take(const sf_parser *parser, const sf_frame *frame, uint32_t first)
{
    size_t most = sf_min(frame->rows - first, SF_CELL_BATCH_ROWS);
    size_t rows = sf_record_writer_group(&parser->writer, most);
    while (rows > 1 && values_in(parser->state, first, rows) > MOST_VALUES)
        rows /= 2;
    return rows;
}

/* Counts the rows that are blank or not in the sample, and returns a bit for each. */
static uint64_t rows_to_skip(sf_record_writer *writer, const sf_frame *frame, uint32_t first,
                             size_t rows)
{
    const uint8_t *blank = sf_frame_at(frame, frame->blank_at);
    uint64_t skipped = 0;
    for (size_t row = 0; (blank || writer->sample.rate > 0) && row < rows; row++) {
        bool is_blank = blank && blank[first + row];
        writer->stats->blank += is_blank;
        skipped |= (uint64_t)(is_blank || !sf_record_writer_wants(writer)) << row;
    }
    return skipped;
}

static bool parse_rows(sf_parser *parser, const sf_frame *frame)
{
    arrow_parser *self = parser->state;
    sf_record_writer *writer = &parser->writer;
    sf_cell_batch *batch = parser->cells;
    self->lists.count = 0;
    for (size_t i = 0; i < batch->mapping->input_columns.count; i++)
        if (sf_frame_columns(frame)[i].lists_at)
            self->lists.at[self->lists.count++] =
                sf_frame_at(frame, sf_frame_columns(frame)[i].lists_at);
    sf_arrow_cells_open(batch, frame);

    uint32_t done = writer->skip;
    while (done < frame->rows && !batch->failed &&
           !sf_record_writer_stops_at(writer, (const char *)frame)) {
        size_t rows = rows_to_take(parser, frame, done);
        sf_cell_batch_start_rows(batch, rows, rows_to_skip(writer, frame, done, rows));
        sf_arrow_cells_fill(batch, frame, done, &self->missing);
        if (!sf_record_assembler_finish(parser->assembler))
            return false;
        done += (uint32_t)rows;
    }
    writer->skip = writer->rest ? done : 0;
    return true;
}

static bool parse_bad_line(sf_record_writer *writer, const sf_frame *frame)
{
    uint64_t line = ++writer->stats->lines;
    return !sf_record_writer_wants(writer) ||
           sf_parse_stats_reject(writer->stats, line, sf_frame_at(frame, frame->reason_at));
}

static sf_result parse_frame(sf_parser *parser, const void *header, sf_error *error)
{
    const sf_frame *frame = header;
    sf_record_writer *writer = &parser->writer;
    if (!sf_frame_is_sound(frame, parser->spec->mapping->input_columns.count))
        return sf_fail(error, SF_DATA, "a column's offsets or sizes are damaged");
    if ((frame->kind == SF_FRAME_ROWS && !parse_rows(parser, frame)) ||
        (frame->kind == SF_FRAME_BAD_LINE && !parse_bad_line(writer, frame)))
        return sf_fail_memory(error);
    writer->stats->bytes += writer->rest ? 0 : frame->stored_bytes;
    return SF_OK;
}

static uint64_t records_in(const void *header)
{
    return ((const sf_frame *)header)->rows;
}

const sf_frame_ops sf_arrow_frames = {
    .sender = "Arrow source",
    .header_bytes = sizeof(sf_frame),
    .size_of = sf_frame_size,
    .records_in = records_in,
    .parse = parse_frame,
};

sf_result sf_arrow_parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    return sf_frames_parse(&sf_arrow_frames, parser, split->chunk, error);
}

bool sf_arrow_parser_init(sf_parser *parser)
{
    const sf_mapping *mapping = parser->spec->mapping;
    arrow_parser *self = parser->state = calloc(1, sizeof *self);
    return self && sf_missing_numbers_init(&self->missing, &mapping->missing) &&
           sf_vec_reserve(&self->lists, mapping->input_columns.count);
}

void sf_arrow_parser_free(sf_parser *parser)
{
    arrow_parser *self = parser->state;
    sf_missing_numbers_free(&self->missing);
    free(self->lists.at);
    free(self);
}
