#include "format/parquet/frames.h"

#include <stdlib.h>

/* What is left of one column. */
typedef struct {
    const uint32_t *counts;
    const sf_cell *cells;
    const uint8_t *gaps; /* or NULL */
    uint32_t text_at;    /* from the sheet's text, if it has tokens */
} column_rest;

static bool is_sound(const sf_slab *slab)
{
    return slab->magic == SF_SLAB_MAGIC && slab->bytes >= sizeof *slab && slab->bytes % 8 == 0;
}

/* A damaged header takes all that follows, so that parsing reports it. */
size_t sf_slabs_whole(const void *context, const char *data, size_t bytes, uint64_t *records)
{
    size_t whole = 0;
    while (bytes - whole >= sizeof(sf_slab)) {
        const sf_slab *slab = (const sf_slab *)(data + whole);
        if (!is_sound(slab))
            return bytes;
        if (slab->bytes > bytes - whole)
            break;
        *records += slab->rows;
        whole += slab->bytes;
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

static bool open_column(sf_sheet *sheet, size_t address, uint32_t rows, const char **at,
                        const char *end, column_rest *out)
{
    const sf_slab_column *column = take(at, end, sizeof *column);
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
    sheet->columns[address].type = (sf_cell_type)column->type;
    sheet->columns[address].unit = (sf_time_unit)column->unit;
    sheet->columns[address].exact_bits = column->exact_bits;
    out->text_at = (uint32_t)(text - sheet->text);
    return total == column->count;
}

static void put_cells(sf_sheet *sheet, size_t row, uint32_t address, const column_rest *from)
{
    sf_sheet_column *column = &sheet->columns[address];
    size_t count = *from->counts;
    if (!sf_vec_reserve(&column->cells, count + SF_VECTOR_SLACK) ||
        (from->gaps && !sf_vec_reserve(&column->gaps, count))) {
        sheet->failed = true;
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

static sf_result cut_slab(sf_sheet *sheet, const sf_slab *slab, column_rest *columns,
                          sf_error *error)
{
    uint32_t count = (uint32_t)sheet->mapping->addresses.count;
    const char *at = (const char *)(slab + 1), *end = (const char *)slab + slab->bytes;
    for (uint32_t i = 0; i < count; i++)
        if (!open_column(sheet, i, slab->rows, &at, end, &columns[i]))
            return sf_fail(error, SF_DATA, "a column from the Parquet reader is damaged");
    sf_intake *intake = sheet->intake;
    uint32_t done = 0;
    for (; done < slab->rows && !sf_intake_stops_at(intake, (const char *)slab); done++) {
        bool is_new = done >= intake->skip;
        intake->tally->lines += is_new;
        bool is_wanted = is_new && sf_intake_wants(intake);
        size_t row = is_wanted ? sf_sheet_begin(sheet, (sf_line){0}) : 0;
        for (uint32_t i = 0; i < count; i++) {
            if (is_wanted)
                put_cells(sheet, row, i, &columns[i]);
            if (columns[i].gaps)
                columns[i].gaps += *columns[i].counts;
            columns[i].cells += *columns[i].counts++;
        }
    }
    intake->skip = intake->rest ? done : 0;
    return sf_sheet_finish(sheet) ? SF_OK : sf_fail_memory(error); /* types may change after it */
}

sf_result sf_slabs_cut(sf_sheet *sheet, sf_chunk chunk, sf_error *error)
{
    column_rest *columns = calloc(sheet->mapping->addresses.count, sizeof *columns);
    sf_result result = columns ? SF_OK : sf_fail_memory(error);
    for (size_t at = 0; result == SF_OK && at < chunk.bytes && !sheet->intake->rest;) {
        const sf_slab *slab = (const sf_slab *)(chunk.text + at);
        if (chunk.bytes - at < sizeof *slab || !is_sound(slab) || slab->bytes > chunk.bytes - at) {
            result = sf_fail(error, SF_DATA, "the Parquet reader's output is damaged");
        } else {
            result = cut_slab(sheet, slab, columns, error);
            at += slab->bytes;
        }
    }
    free(columns);
    return result;
}
