#include "transform/cell_batch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

sf_cell_batch *sf_cell_batch_new(const sf_mapping *mapping, sf_record_writer *writer,
                                 const sf_simd_ops *simd, bool is_grid)
{
    sf_cell_batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return NULL;
    batch->mapping = mapping;
    batch->writer = writer;
    batch->simd = simd;
    if (is_grid)
        batch->grid = calloc(mapping->input_columns.count, sizeof *batch->grid);
    else
        batch->columns = calloc(mapping->input_columns.count, sizeof *batch->columns);
    bool made = batch->grid || batch->columns;
    for (size_t i = 0; made && batch->columns && i < mapping->input_columns.count; i++) {
        sf_cell_batch_column *column = &batch->columns[i];
        column->cells.growth_hook = column->gaps.growth_hook = writer->growth_hook;
        column->dictionary.growth_hook = column->indices.growth_hook = writer->growth_hook;
        made = sf_vec_reserve(&column->cells, SF_VECTOR_SLACK);
    }
    if (made)
        return batch;
    sf_cell_batch_free(batch);
    return NULL;
}

void sf_cell_batch_free(sf_cell_batch *batch)
{
    if (!batch)
        return;
    for (size_t i = 0; batch->columns && i < batch->mapping->input_columns.count; i++) {
        free(batch->columns[i].cells.at);
        free(batch->columns[i].gaps.at);
        free(batch->columns[i].dictionary.at);
        free(batch->columns[i].indices.at);
    }
    free(batch->columns);
    free(batch->grid);
    free(batch);
}

void sf_cell_batch_clear(sf_cell_batch *batch)
{
    for (size_t i = 0; batch->columns && i < batch->mapping->input_columns.count; i++) {
        batch->columns[i].cells.count = batch->columns[i].gaps.count = 0;
        batch->columns[i].has_gaps = false;
        if (batch->columns[i].shape == SF_COUNTED)
            memset(batch->columns[i].counts, 0, sizeof batch->columns[i].counts);
    }
    batch->rows = batch->bad = batch->skipped = 0;
}

void sf_cell_batch_start_rows(sf_cell_batch *batch, size_t rows, uint64_t skipped)
{
    uint64_t before = batch->writer->stats->lines;
    for (size_t row = 0; row < SF_CELL_BATCH_ROWS; row++)
        batch->numbers[row] = before + row + 1;
    batch->writer->stats->lines += rows;
    batch->rows = rows;
    batch->bad = batch->skipped = skipped;
}

void sf_cell_batch_reject(sf_cell_batch *batch, size_t row, const char *format, ...)
{
    if (batch->bad >> row & 1)
        return;
    batch->bad |= 1ULL << row;
    char *reason = batch->reasons[row], shown[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof *batch->reasons, format, arguments);
    va_end(arguments);
    sf_line line = batch->lines[row];
    if (line.start)
        snprintf(reason + strlen(reason), sizeof *batch->reasons - strlen(reason), " (line: '%s')",
                 sf_escape(shown, sizeof shown, line.start, (size_t)(line.end - line.start)));
}
