#include "format/slabs.h"

#include <stdlib.h>

/* What is left of one column. */
typedef struct {
    const uint32_t *counts;
    const sf_cell *cells;
    uint32_t text_at; /* from the sheet's text, if it has tokens */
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
    if (!column || column->type > SF_REALS)
        return false;
    out->counts = take(at, end, rows * sizeof *out->counts);
    out->cells = take(at, end, column->count * sizeof *out->cells);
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
    out->text_at = (uint32_t)(text - sheet->text);
    return total == column->count;
}

static void put_cells(sf_sheet *sheet, size_t row, uint32_t address, const column_rest *from)
{
    sf_sheet_column *column = &sheet->columns[address];
    const sf_cell *cell = from->cells, *end = cell + *from->counts;
    if (column->type == SF_TOKENS) {
        for (; cell < end; cell++)
            sf_sheet_add(
                sheet, row, address,
                (sf_token){cell->token.before + from->text_at, cell->token.after + from->text_at});
    } else if (sf_vec_reserve(&column->cells, (size_t)*from->counts + SF_VECTOR_SLACK)) {
        for (column->counts[row] = *from->counts; cell < end; cell++)
            column->cells.at[column->cells.count++] = *cell;
    } else {
        sheet->failed = true;
    }
}

static sf_result cut_slab(sf_sheet *sheet, const sf_slab *slab, column_rest *columns,
                          sf_error *error)
{
    uint32_t count = (uint32_t)sheet->mapping->addresses.count;
    const char *at = (const char *)(slab + 1), *end = (const char *)slab + slab->bytes;
    for (uint32_t i = 0; i < count; i++)
        if (!open_column(sheet, i, slab->rows, &at, end, &columns[i]))
            return sf_fail(error, SF_DATA, "a column from the Parquet reader is damaged");
    for (uint32_t left = slab->rows; left; left--) {
        sheet->intake->tally->lines++;
        bool is_wanted = sf_intake_wants(sheet->intake);
        size_t row = is_wanted ? sf_sheet_begin(sheet, (sf_line){0}) : 0;
        for (uint32_t i = 0; i < count; i++) {
            if (is_wanted)
                put_cells(sheet, row, i, &columns[i]);
            columns[i].cells += *columns[i].counts++;
        }
    }
    return sf_sheet_finish(sheet) ? SF_OK : sf_fail_memory(error); /* types may change after it */
}

sf_result sf_slabs_cut(sf_sheet *sheet, sf_chunk chunk, sf_error *error)
{
    column_rest *columns = calloc(sheet->mapping->addresses.count, sizeof *columns);
    sf_result result = columns ? SF_OK : sf_fail_memory(error);
    for (size_t at = 0; result == SF_OK && at < chunk.bytes;) {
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
