/* Some lines' cells, by address. Every format with a mapping only cuts lines into one of these.
 * Cells are then converted a column at a time, which fills vector lanes and pays for a slot's keys
 * once for all rows, and are dealt into records. One thread owns a sheet. */
#pragma once

#include "source/chunk.h"
#include "transform/mapping.h"
#include "transform/record_writer.h"

#define SF_SHEET_ROWS 64

typedef struct {
    SF_VEC(sf_cell) cells; /* row after row */
    sf_cell_type type;
    bool has_gaps; /* some cells keep the place of a list's missing item */
    uint32_t counts[SF_SHEET_ROWS];

    /* Only Parquet sets these. */
    SF_VEC(bool) gaps;   /* by cell, if numbers have any */
    unsigned exact_bits; /* see sf_cells; 0 for a double's */
    sf_time_unit unit;
} sf_sheet_column;

/* Where each row has one cell, an empty one keeps its place, so that no store waits on a count. */
typedef sf_cell sf_grid_column[SF_SHEET_ROWS + SF_VECTOR_SLACK];

typedef struct {
    const sf_mapping *mapping;
    sf_intake *intake;
    bool vectors;
    sf_splitter splitter;
    const char *text; /* that tokens count from */
    bool failed;      /* memory ran out */

    /* One of these, by address. */
    sf_sheet_column *columns;
    sf_grid_column *grid;

    size_t fan_out; /* a bound on the bindings that read one address */
    size_t rows, bytes;
    sf_line lines[SF_SHEET_ROWS]; /* empty if the row is no text */
    uint64_t numbers[SF_SHEET_ROWS];
    uint64_t bad; /* a bit for each row */
    char reasons[SF_SHEET_ROWS][sizeof(sf_bad_line){0}.reason];

    struct sf_dealer *dealer;
} sf_sheet;

sf_sheet *sf_sheet_new(const sf_mapping *mapping, sf_intake *intake, bool vectors);
void sf_sheet_free(sf_sheet *sheet);

/* Starts the next row, of the tally's last line, after giving the intake those before if there is
 * no room. Returns its number. */
size_t sf_sheet_begin(sf_sheet *sheet, sf_line line);

/* Gives the intake every row. False if memory ran out since the last call. */
bool sf_sheet_finish(sf_sheet *sheet);

/* Makes it a bad line, if it is not yet one. */
void sf_sheet_reject(sf_sheet *sheet, size_t row, const char *format, ...) SF_PRINTF(3, 4);

static inline sf_token sf_sheet_token(const sf_sheet *sheet, const char *start, const char *end)
{
    return (sf_token){(uint32_t)(start - 1 - sheet->text), (uint32_t)(end - sheet->text)};
}

/* To the last row. An empty token is a missing one. */
static inline void sf_sheet_add(sf_sheet *sheet, size_t row, uint32_t address, sf_token token)
{
    sf_sheet_column *column = &sheet->columns[address];
    if (SF_UNLIKELY(!sf_vec_reserve(&column->cells, SF_VECTOR_SLACK))) {
        sheet->failed = true;
        return;
    }
    bool present = token.after - token.before > 1;
    column->cells.at[column->cells.count].token = token;
    column->cells.count += present;
    column->counts[row] += present;
}
