/* What became of the lines of some text. In a binary file, each record is a line. */
#pragma once

#include "base/vec.h"

/* Enough to show what is wrong with a file; the rest are only counted. */
#define SF_BAD_LINES_KEPT 20

typedef struct {
    uint64_t line; /* from 1 */
    char reason[504];
} sf_bad_line;

/* What was made of a slot's values, in the records that were parsed. A cache entry stores this. */
typedef struct {
    uint64_t filled;  /* stand for missing ones */
    uint64_t cut;     /* were past max_length */
    uint64_t dropped; /* gaps in lists, which no default filled */
    uint64_t wrapped; /* negative ids */
} sf_repairs;

/* lines = records + blank + headers + continued + rejected + sampled_out + no_ids, unless a plug-in
 * or `input_type` makes several records of a line. All zeros is an empty one. */
typedef struct {
    uint64_t bytes, lines, records, blank, rejected, sampled_out, no_ids;
    uint64_t headers;   /* with titles and comments */
    uint64_t continued; /* a row's lines after its first */
    uint64_t strangers; /* tokens whose name no slot has */
    SF_VEC(sf_bad_line) bad;
    SF_VEC(sf_repairs) repairs; /* by written field; it may stop short */
    SF_VEC(uint8_t)
    units; /* by binding, likewise: a bit for each sf_time_unit that was served as it is */
    uint64_t
        fatal_line; /* in a chunk's, if its parser failed at a line of the file that it can name */
} sf_tally;

/* The members before `bad`. A cache entry stores them, so add only at their end. */
#define SF_TALLY_COUNTS (offsetof(sf_tally, bad) / sizeof(uint64_t))

/* These give false if memory ran out. */
bool sf_tally_reject(sf_tally *tally, uint64_t line, const char *reason);
bool sf_tally_repair(sf_tally *tally, size_t field, sf_repairs more);
bool sf_tally_add_units(sf_tally *tally, size_t binding, uint8_t units);

/* Adds `next`, the tally of the text that follows. */
bool sf_tally_append(sf_tally *tally, const sf_tally *next);

/* Takes away the numbers of a part that was appended. */
void sf_tally_subtract(sf_tally *tally, const sf_tally *part);

void sf_tally_free(sf_tally *tally);
