#include "format/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "format/dealer.h"

#define MOST_BYTES                                                                                 \
    (128 * SF_KIB) /* of the rows, roughly, so that they are still in cache when dealt */

sf_table *sf_table_new(const sf_mapping *mapping, sf_intake *intake, bool vectors)
{
    sf_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->mapping = mapping;
    table->intake = intake;
    table->vectors = vectors;
    if (SF_HAS_VECTORS && vectors)
        sf_splitter_init(&table->splitter);
    if (mapping->csv.delimiter[0])
        table->grid = calloc(mapping->addresses.count, sizeof *table->grid);
    else
        table->columns = calloc(mapping->addresses.count, sizeof *table->columns);
    if ((table->grid || table->columns) && (table->dealer = sf_dealer_new(table)))
        return table;
    sf_table_free(table);
    return NULL;
}

void sf_table_free(sf_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; table->columns && i < table->mapping->addresses.count; i++)
        free(table->columns[i].cells.at);
    free(table->columns);
    free(table->grid);
    sf_dealer_free(table->dealer);
    free(table);
}

static void flush(sf_table *table)
{
    table->failed |= table->rows && !table->failed && !sf_dealer_deal(table->dealer);
    for (size_t i = 0; table->columns && i < table->mapping->addresses.count; i++) {
        table->columns[i].cells.count = 0;
        memset(table->columns[i].counts, 0, sizeof table->columns[i].counts);
    }
    table->rows = table->bytes = table->bad = 0;
}

size_t sf_table_begin(sf_table *table, sf_line line)
{
    if (table->rows == SF_TABLE_ROWS || table->bytes >= MOST_BYTES)
        flush(table);
    table->bytes += (size_t)(line.end - line.start) + table->intake->written->total_width;
    table->lines[table->rows] = line;
    table->numbers[table->rows] = table->intake->tally->lines;
    return table->rows++;
}

bool sf_table_finish(sf_table *table)
{
    flush(table);
    bool failed = table->failed;
    table->failed = false;
    return !failed;
}

void sf_table_reject(sf_table *table, size_t row, const char *format, ...)
{
    if (table->bad >> row & 1)
        return;
    table->bad |= 1ULL << row;
    char *reason = table->reasons[row], shown[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof *table->reasons, format, arguments);
    va_end(arguments);
    sf_line line = table->lines[row];
    if (line.start)
        snprintf(reason + strlen(reason), sizeof *table->reasons - strlen(reason), " (line: '%s')",
                 sf_escape(shown, sizeof shown, line.start, (size_t)(line.end - line.start)));
}
