/* Sniffs a CSV file's delimiter and quoting, and finds its header. */
#pragma once

#include "daemon/cmd/ctl/init/table.h"
#include "format/csv/row.h"

/* Reads a file's rows that are not blank. The caller frees `row.cells.at`. */
typedef struct {
    const sf_csv *csv;
    sf_line rest, line;
    sf_csv_row row;
} row_reader;

bool next_row(row_reader *self);

/* Goes on to the first row that has the table's width and is no title. */
bool first_row(row_reader *self);

typedef struct {
    sf_csv csv;   /* with the `width` of most rows, which is 1 if no delimiter was found */
    double share; /* of the rows that have that width */
    bool is_header_sure;
} dialect;

/* The dataset keys in `known` are not guessed. */
dialect dialect_of(sf_line text, const json_t *known);

/* The number of the line below the header if that has units or types, and no record. Else 0. */
size_t line_of_units(sf_line text, const sf_csv *csv);
