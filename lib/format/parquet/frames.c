#include "format/parquet/frames.h"

#include <stdlib.h>

/* What is left of one column. */
typedef struct {
    const uint32_t *counts;
    const sf_cell *cells;
    const uint8_t *gaps; /* or NULL */
    uint32_t text_at;    /* from the sheet's text, if it has tokens */
} column_rest;

static bool is_sound(const sf_column_frame *frame)
{
    return frame->magic == SF_COLUMN_FRAME_MAGIC && frame->bytes >= sizeof *frame &&
           frame->bytes % 8 == 0;
}

/* A damaged header takes all that follows, so that parsing reports it. */
size_t sf_column_frames_whole(const void *context, const char *data, size_t bytes,
                              uint64_t *records)
{
    size_t whole = 0;
    while (bytes - whole >= sizeof(sf_column_frame)) {
        const sf_column_frame *frame = (const sf_column_frame *)(data + whole);
        if (!is_sound(frame))
            return bytes;
        if (frame->bytes > bytes - whole)
            break;
        *records += frame->rows;
        whole += frame->bytes;
    }
    return whole;
}

/* NULL if there are not that many. */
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
        count -= is_empty && count == 1; /* it is no list, and simply missing */
        column->has_gaps |= is_empty && count;
    }
    for (size_t i = 0; from->gaps && i < count; i++)
        column->has_gaps |= column->gaps.at[column->gaps.count++] = from->gaps[i];
    column->cells.count += count;
    column->counts[row] = (uint32_t)count;
}

static sf_result cut_frame(sf_cell_batch *batch, const sf_column_frame *frame, column_rest *columns,
                           sf_error *error)
{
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
        size_t row = is_wanted ? sf_cell_batch_begin(batch, (sf_line){0}) : 0;
        for (uint32_t i = 0; i < count; i++) {
            if (is_wanted)
                put_cells(batch, row, i, &columns[i]);
            if (columns[i].gaps)
                columns[i].gaps += *columns[i].counts;
            columns[i].cells += *columns[i].counts++;
        }
    }
    writer->skip = writer->rest ? done : 0;
    return sf_cell_batch_finish(batch) ? SF_OK
                                       : sf_fail_memory(error); /* types may change after it */
}

sf_result sf_column_frames_cut(sf_cell_batch *batch, sf_chunk chunk, sf_error *error)
{
    column_rest *columns = calloc(batch->mapping->input_columns.count, sizeof *columns);
    sf_result result = columns ? SF_OK : sf_fail_memory(error);
    for (size_t at = 0; result == SF_OK && at < chunk.bytes && !batch->writer->rest;) {
        const sf_column_frame *frame = (const sf_column_frame *)(chunk.text + at);
        if (chunk.bytes - at < sizeof *frame || !is_sound(frame) ||
            frame->bytes > chunk.bytes - at) {
            result = sf_fail(error, SF_DATA, "the Parquet reader's output is damaged");
        } else {
            result = cut_frame(batch, frame, columns, error);
            at += frame->bytes;
        }
    }
    free(columns);
    return result;
}
