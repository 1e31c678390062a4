/* Up to 64 rows of cells, stored by input column. A format with a mapping only tokenizes its rows
 * into a cell batch. The record assembler then converts them a column at a time, which fills
 * vectors and reads a slot's settings once for all rows. One thread owns a cell batch. */
#pragma once

#include "base/vector_types.h"
#include "source/chunk.h"
#include "transform/mapping.h"
#include "transform/record_writer.h"

#define SF_CELL_BATCH_ROWS 64

/* Sets a number for each row. memset would be a slow `rep stos`. */
SF_ALWAYS_INLINE void sf_rows_fill(uint32_t numbers[SF_CELL_BATCH_ROWS], uint32_t number)
{
#pragma GCC unroll 8
    for (size_t row = 0; row < SF_CELL_BATCH_ROWS; row += 8)
        *(sf_u32x8 *)(numbers + row) = (sf_u32x8){0} + number;
}

/* How a column's cells go with its rows. */
typedef enum {
    SF_COUNTED,      /* by `counts` */
    SF_LISTS,        /* likewise, and the file says that they are lists */
    SF_SCALARS,      /* one each, which is a gap where `counts` has 0 */
    SF_FULL_SCALARS, /* one each, and none is missing; `counts` is not set */
} sf_column_shape;

typedef struct {
    SF_VEC(sf_cell) cells; /* row after row */
    sf_cell_type type;
    sf_column_shape shape;
    bool has_gaps; /* some cells keep the place of a missing value */
    uint32_t counts[SF_CELL_BATCH_ROWS];

    /* Only formats with typed cells set these. */
    const sf_cell *borrowed;    /* if not NULL, the numbers lie here */
    const uint32_t *float_bits; /* or here, as float32, which its reader widens into `cells` */
    SF_VEC(bool) gaps;          /* by cell, if numbers have any */
    unsigned exact_bits;        /* see sf_cells; 0 for a double's */
    sf_time_unit unit;
    SF_VEC(sf_cell) dictionary; /* if not empty, each of the cells is one of these tokens: */
    SF_VEC(uint32_t) indices;   /* this one */
} sf_cell_batch_column;

static inline const sf_cell *sf_column_cells(const sf_cell_batch_column *column)
{
    return column->borrowed ? column->borrowed : column->cells.at;
}

/* Where each row has one cell, an empty cell keeps its position, so that no store waits on a count.
 */
typedef sf_cell sf_grid_column[SF_CELL_BATCH_ROWS + SF_VECTOR_SLACK];

typedef struct {
    const sf_mapping *mapping;
    sf_record_writer *writer;
    const sf_simd_ops *simd;
    const char *text; /* that tokens count from */
    bool failed;      /* memory ran out */

    /* By input column. One of the two is NULL. */
    sf_cell_batch_column *columns;
    sf_grid_column *grid;
    uint64_t dictionary_version; /* raised whenever the columns get new dictionaries */

    /* NULL, or by column of the grid: another text that its tokens count from, or NULL. */
    const char *const *grid_texts;

    size_t rows;
    sf_line lines[SF_CELL_BATCH_ROWS];    /* empty if the row is no text */
    uint64_t numbers[SF_CELL_BATCH_ROWS]; /* of those lines */
    uint64_t bad;                         /* a bit for each row */
    uint64_t skipped;                     /* those of `bad` that are no records, and no faults */
    char reasons[SF_CELL_BATCH_ROWS][sizeof(sf_bad_line){0}.reason];
} sf_cell_batch;

/* With `is_grid`, every row has one cell in each column. NULL if memory ran out. */
sf_cell_batch *sf_cell_batch_new(const sf_mapping *mapping, sf_record_writer *writer,
                                 const sf_simd_ops *simd, bool is_grid);
void sf_cell_batch_free(sf_cell_batch *batch);

/* Drops all rows. */
void sf_cell_batch_clear(sf_cell_batch *batch);

/* For a format that fills whole columns: gives an empty batch its rows, and counts their lines. */
void sf_cell_batch_start_rows(sf_cell_batch *batch, size_t rows, uint64_t skipped);

/* Makes the row a bad line. Only its first reason is kept. */
void sf_cell_batch_reject(sf_cell_batch *batch, size_t row, const char *format, ...)
    SF_PRINTF(3, 4);

static inline sf_token sf_cell_batch_token(const sf_cell_batch *batch, const char *start,
                                           const char *end)
{
    return (sf_token){(uint32_t)(start - 1 - batch->text), (uint32_t)(end - batch->text)};
}

/* Takes the spaces and tabs off both ends. */
static inline void sf_token_trim(const char *text, sf_token *token)
{
    while (token->after - token->before > 1 &&
           (text[token->after - 1] == ' ' || text[token->after - 1] == '\t'))
        token->after--;
    while (token->after - token->before > 1 &&
           (text[token->before + 1] == ' ' || text[token->before + 1] == '\t'))
        token->before++;
}

/* Adds a cell to `row`, which is the last. An empty token is a missing cell. */
static inline void sf_cell_batch_add(sf_cell_batch *batch, size_t row, uint32_t input_column,
                                     sf_token token)
{
    sf_cell_batch_column *column = &batch->columns[input_column];
    if (SF_UNLIKELY(!sf_vec_reserve(&column->cells, SF_VECTOR_SLACK))) {
        batch->failed = true;
        return;
    }
    bool present = token.after - token.before > 1;
    column->cells.at[column->cells.count].token = token;
    column->cells.count += present;
    column->counts[row] += present;
}
