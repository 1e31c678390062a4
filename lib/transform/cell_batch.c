#include "transform/cell_batch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "transform/record_assembler.h"

#define MOST_BYTES                                                                                 \
    (128 * SF_KIB) /* of the rows, roughly, so that they are still in cache when dealt */

sf_sheet *sf_sheet_new(const sf_mapping *mapping, sf_intake *intake, bool vectors)
{
    sf_sheet *sheet = calloc(1, sizeof *sheet);
    if (!sheet)
        return NULL;
    sheet->mapping = mapping;
    sheet->intake = intake;
    sheet->vectors = vectors;
    sheet->fan_out =
        mapping->bindings.count - sf_min(mapping->bindings.count, mapping->addresses.count) + 1;
    if (SF_HAS_VECTORS && vectors)
        sf_splitter_init(&sheet->splitter);
    if (mapping->csv.delimiter[0])
        sheet->grid = calloc(mapping->addresses.count, sizeof *sheet->grid);
    else
        sheet->columns = calloc(mapping->addresses.count, sizeof *sheet->columns);
    bool made = sheet->grid || sheet->columns;
    for (size_t i = 0; made && sheet->columns && i < mapping->addresses.count; i++) {
        sheet->columns[i].cells.payer = sheet->columns[i].gaps.payer = intake->payer;
        made = sf_vec_reserve(&sheet->columns[i].cells, SF_VECTOR_SLACK);
    }
    if (made && (sheet->dealer = sf_dealer_new(sheet)))
        return sheet;
    sf_sheet_free(sheet);
    return NULL;
}

void sf_sheet_free(sf_sheet *sheet)
{
    if (!sheet)
        return;
    for (size_t i = 0; sheet->columns && i < sheet->mapping->addresses.count; i++) {
        free(sheet->columns[i].cells.at);
        free(sheet->columns[i].gaps.at);
    }
    free(sheet->columns);
    free(sheet->grid);
    sf_dealer_free(sheet->dealer);
    free(sheet);
}

static void flush(sf_sheet *sheet)
{
    sheet->failed |= sheet->rows && !sheet->failed && !sf_dealer_deal(sheet->dealer);
    for (size_t i = 0; sheet->columns && i < sheet->mapping->addresses.count; i++) {
        sheet->columns[i].cells.count = sheet->columns[i].gaps.count = 0;
        sheet->columns[i].has_gaps = false;
        memset(sheet->columns[i].counts, 0, sizeof sheet->columns[i].counts);
    }
    sheet->rows = sheet->bytes = sheet->bad = 0;
}

size_t sf_sheet_begin(sf_sheet *sheet, sf_line line)
{
    if (sheet->rows == SF_SHEET_ROWS || sheet->bytes >= MOST_BYTES)
        flush(sheet);
    sheet->bytes +=
        (size_t)(line.end - line.start) * sheet->fan_out + sheet->intake->served->total_width;
    sheet->lines[sheet->rows] = line;
    sheet->numbers[sheet->rows] = sheet->intake->tally->lines;
    return sheet->rows++;
}

bool sf_sheet_finish(sf_sheet *sheet)
{
    flush(sheet);
    bool failed = sheet->failed;
    sheet->failed = false;
    return !failed;
}

void sf_sheet_reject(sf_sheet *sheet, size_t row, const char *format, ...)
{
    if (sheet->bad >> row & 1)
        return;
    sheet->bad |= 1ULL << row;
    char *reason = sheet->reasons[row], shown[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof *sheet->reasons, format, arguments);
    va_end(arguments);
    sf_line line = sheet->lines[row];
    if (line.start)
        snprintf(reason + strlen(reason), sizeof *sheet->reasons - strlen(reason), " (line: '%s')",
                 sf_escape(shown, sizeof shown, line.start, (size_t)(line.end - line.start)));
}
