/* What became of the lines of some text. In a binary file, each record is a line. */
#pragma once

#include "base/vec.h"

/* Enough to show what is wrong with a file; the rest are only counted. */
#define SF_BAD_LINES_KEPT 20

typedef struct {
    uint64_t line; /* from 1 */
    char reason[504];
} sf_bad_line;

/* lines = records + blank + rejected + sampled_out + no_ids, unless a plug-in or `input_type` makes
 * several records of a line. All zeros is an empty one. */
typedef struct {
    uint64_t bytes, lines, records, blank, rejected, sampled_out, no_ids;
    SF_VEC(sf_bad_line) bad;
} sf_tally;

/* These give false if memory ran out. */
bool sf_tally_reject(sf_tally *tally, uint64_t line, const char *reason);

/* Adds `next`, the tally of the text that follows. */
bool sf_tally_append(sf_tally *tally, const sf_tally *next);

/* Takes only the counts away. */
void sf_tally_subtract(sf_tally *tally, const sf_tally *part);
