/* Finds the header of one CSV file, below any titles, and locates the mapping's columns in it or
 * in the file's partition folders. */
#pragma once

#include <sys/queue.h>

#include "format/csv/row.h"

#define SF_MOST_TITLES 20 /* rows above a header */

/* The one cell of a column that a partition folder gives. */
typedef struct {
    uint32_t input_column;
    sf_token token;
} sf_csv_constant;

/* All zeros has seen nothing. Once `width` is set it does not change, and threads may share it. */
typedef struct sf_csv_header {
    uint32_t width;    /* the cells in a row; 0 until it is known */
    uint32_t *columns; /* the file's column, by input column */
    sf_bytes text;     /* to recognize the header again where files have been joined */
    SF_VEC(sf_csv_constant) constants;
    sf_strings constant_texts; /* by input column: what its constant counts from, or NULL */

    /* While the header is sought. */
    const char *path; /* borrowed; or NULL */
    uint64_t lines;
    size_t titles;
    struct {
        uint64_t line;
        size_t width; /* 0 unless it looks like a record */
    } above[SF_MOST_TITLES];
    size_t best_found;
    sf_error best; /* what is wrong with the row that comes closest */

    SLIST_ENTRY(sf_csv_header) link; /* for its owner */
} sf_csv_header;

/* Goes on with a file's next chunk. `*header_bytes` is how many of its bytes are titles and the
 * header. */
sf_result sf_csv_header_read(sf_csv_header *header, const sf_csv *csv, const sf_mapping *mapping,
                             sf_chunk chunk, bool is_last, size_t *header_bytes, sf_error *error);
void sf_csv_header_free(sf_csv_header *header);

/* Advice, or "", for a row that does not have the cells it should. */
const char *sf_other_delimiter(const sf_csv *csv, sf_line line);
