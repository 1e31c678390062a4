#include "transform/cell_batch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "transform/record_assembler.h"

#define MOST_BYTES                                                                                 \
    (128 * SF_KIB) /* of the rows, roughly, so that they are still in cache when dealt */

sf_cell_batch *sf_cell_batch_new(const sf_mapping *mapping, sf_record_writer *writer, bool vectors)
{
    sf_cell_batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return NULL;
    batch->mapping = mapping;
    batch->writer = writer;
    batch->vectors = vectors;
    batch->fan_out =
        mapping->bindings.count - sf_min(mapping->bindings.count, mapping->input_columns.count) + 1;
    if (SF_HAS_VECTORS && vectors)
        sf_splitter_init(&batch->splitter);
    if (mapping->csv.delimiter[0])
        batch->grid = calloc(mapping->input_columns.count, sizeof *batch->grid);
    else
        batch->columns = calloc(mapping->input_columns.count, sizeof *batch->columns);
    bool made = batch->grid || batch->columns;
    for (size_t i = 0; made && batch->columns && i < mapping->input_columns.count; i++) {
        batch->columns[i].cells.growth_hook = batch->columns[i].gaps.growth_hook =
            writer->growth_hook;
        made = sf_vec_reserve(&batch->columns[i].cells, SF_VECTOR_SLACK);
    }
    if (made && (batch->assembler = sf_record_assembler_new(batch)))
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
    }
    free(batch->columns);
    free(batch->grid);
    sf_record_assembler_free(batch->assembler);
    free(batch);
}

static void flush(sf_cell_batch *batch)
{
    batch->failed |= batch->rows && !batch->failed && !sf_record_assembler_run(batch->assembler);
    for (size_t i = 0; batch->columns && i < batch->mapping->input_columns.count; i++) {
        batch->columns[i].cells.count = batch->columns[i].gaps.count = 0;
        batch->columns[i].has_gaps = false;
        memset(batch->columns[i].counts, 0, sizeof batch->columns[i].counts);
    }
    batch->rows = batch->bytes = batch->bad = 0;
}

size_t sf_cell_batch_begin(sf_cell_batch *batch, sf_line line)
{
    if (batch->rows == SF_CELL_BATCH_ROWS || batch->bytes >= MOST_BYTES)
        flush(batch);
    batch->bytes += (size_t)(line.end - line.start) * batch->fan_out +
                    batch->writer->output_schema->total_width;
    batch->lines[batch->rows] = line;
    batch->numbers[batch->rows] = batch->writer->stats->lines;
    return batch->rows++;
}

bool sf_cell_batch_finish(sf_cell_batch *batch)
{
    flush(batch);
    bool failed = batch->failed;
    batch->failed = false;
    return !failed;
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
