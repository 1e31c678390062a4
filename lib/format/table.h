/* Some lines' cells, by address. Every format with a mapping only cuts lines into one of these.
 * Cells are then converted a column at a time, which fills vector lanes and pays for a slot's keys
 * once for all rows, and are dealt into records. One thread owns a table. */
#pragma once

#include "format/intake.h"
#include "format/mapping.h"
#include "source/chunk.h"

#define SF_TABLE_ROWS 64

typedef struct {
    SF_VEC(sf_cell) cells; /* row after row */
    sf_cell_type type;
    uint32_t counts[SF_TABLE_ROWS];
} sf_table_column;

/* Where each row has one cell, an empty one keeps its place, so that no store waits on a count. */
typedef sf_cell sf_grid_column[SF_TABLE_ROWS + SF_VECTOR_SLACK];

typedef struct {
    const sf_mapping *mapping;
    sf_intake *intake;
    bool vectors;
    sf_splitter splitter;
    const char *text; /* that tokens count from */
    bool failed;      /* memory ran out */

    /* One of these, by address. */
    sf_table_column *columns;
    sf_grid_column *grid;

    size_t rows, bytes;
    sf_line lines[SF_TABLE_ROWS]; /* empty if the row is no text */
    uint64_t numbers[SF_TABLE_ROWS];
    uint64_t bad; /* a bit for each row */
    char reasons[SF_TABLE_ROWS][sizeof(sf_bad_line){0}.reason];

    struct sf_dealer *dealer;
} sf_table;

sf_table *sf_table_new(const sf_mapping *mapping, sf_intake *intake, bool vectors);
void sf_table_free(sf_table *table);

/* Starts the next row, of the tally's last line, after giving the intake those before if there is
 * no room. Returns its number. */
size_t sf_table_begin(sf_table *table, sf_line line);

/* Gives the intake every row. False if memory ran out since the last call. */
bool sf_table_finish(sf_table *table);

/* Makes it a bad line, if it is not yet one. */
void sf_table_reject(sf_table *table, size_t row, const char *format, ...) SF_PRINTF(3, 4);

static inline sf_token sf_table_token(const sf_table *table, const char *start, const char *end)
{
    return (sf_token){(uint32_t)(start - 1 - table->text), (uint32_t)(end - table->text)};
}

/* To the last row. An empty token is a missing one. */
static inline void sf_table_add(sf_table *table, size_t row, uint32_t address, sf_token token)
{
    sf_table_column *column = &table->columns[address];
    if (SF_UNLIKELY(!sf_vec_reserve(&column->cells, SF_VECTOR_SLACK))) {
        table->failed = true;
        return;
    }
    bool present = token.after - token.before > 1;
    column->cells.at[column->cells.count].token = token;
    column->cells.count += present;
    column->counts[row] += present;
}
