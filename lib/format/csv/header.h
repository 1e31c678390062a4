/* What the top of one CSV file says of its rows. */
#pragma once

#include "format/csv/row.h"

#define SF_MOST_TITLES 20 /* rows above a header */

/* All zeros is one that has seen nothing. Once it is known it does not change, and threads may
 * share it. */
typedef struct sf_heading {
    uint32_t width;    /* the cells in a row; 0 until it is known */
    uint32_t *columns; /* by address */
    sf_bytes header;   /* to know it again where files have been joined */

    /* While it is sought. */
    uint64_t lines;
    size_t titles;
    struct {
        uint64_t line;
        size_t width; /* 0 unless it looks like a record */
    } above[SF_MOST_TITLES];
    size_t best_found;
    sf_error best; /* what is wrong with the row that comes closest */

    struct sf_heading *next; /* for its owner */
} sf_heading;

/* Goes on with a file's next chunk. `*preface` is how many of its bytes are titles and the header.
 */
sf_result sf_heading_read(sf_heading *heading, const sf_mapping *mapping, sf_chunk chunk,
                          bool is_last, size_t *preface, sf_error *error);
void sf_heading_free(sf_heading *heading);

/* Advice, or "", for a row that does not have the cells it should. */
const char *sf_other_delimiter(const sf_csv *csv, sf_line line);
