/* The grammar of one CSV row: RFC 4180, and what people save. A quote is special only at the start
 * of a cell, and spaces around a cell's text are not part of it. */
#pragma once

#include "source/chunk.h"
#include "transform/mapping.h"

/* A dataset's CSV options. */
typedef struct {
    char delimiter[SF_MAX_SEPARATOR];
    bool quoting, header;
    bool trusts_quotes; /* even those that span lines which look like rows */
    uint32_t width;     /* the cells in a row, or 0 if the file tells */
    bool has_rest;      /* the last of those takes the rest of the line */
    sf_strings columns; /* the config's names for them, while the mapping is built */
} sf_csv;

/* Whether each file's header names the columns. The config's names replace a header's. */
static inline bool sf_csv_reads_names(const sf_csv *csv)
{
    return csv->header && !csv->width;
}

/* All zeros is an empty row. */
typedef struct {
    SF_VEC(sf_line) cells;
    const char *fault;  /* why the row is malformed, or NULL */
    size_t past_quotes; /* no cell from this one on is quoted */
    bool has_escapes;   /* some cell has "" for a quote, and is left with its own quotes on */
} sf_csv_row;

/* Takes the next row, without a byte order mark or its line ending. A quoted cell may hold
 * newlines; but a cell that is not properly closed within SF_CSV_LONGEST_CELL ends with its line,
 * so that a stray quote costs one row. `*at` moves to the next row. Unless the text `is_all` there
 * is, `*at` becomes NULL if more is needed to tell. The text ends in a newline. */
#define SF_CSV_LONGEST_CELL SF_MIB
sf_line sf_csv_take(const sf_csv *csv, const char **at, const char *end, bool is_all);

/* The same for a row that is known to end at `newline`. */
sf_line sf_csv_trim(const char *start, const char *newline);

/* Whether the row has nothing but delimiters, padding and empty quotes. */
bool sf_csv_is_blank(const sf_csv *csv, sf_line line);

/* Splits the line into cells. False if memory ran out. */
bool sf_csv_split(const sf_csv *csv, sf_line line, sf_csv_row *row);

/* Whether a row of several lines, split into `row`, is more likely as many rows of `width` cells,
 * with a stray quote in the first and the last: each line has that many, and if the row has
 * numbers, one of their columns has a number in each line. */
bool sf_csv_swallows_rows(const sf_csv *csv, sf_line line, const sf_csv_row *row, size_t width);

/* Turns each "" into a quote, in place. */
void sf_csv_unescape(sf_csv_row *row);

/* With `has_rest`: joins, in place, the cells of a row from the last column on; it has those
 * before. Empty cells at the end are padding. Sets the row's fault if it is ambiguous. False if
 * memory ran out. */
bool sf_csv_join_rest(const sf_csv *csv, sf_line line, sf_csv_row *row);

/* Its context is an sf_csv. It does not count records. */
sf_framer sf_csv_whole;
