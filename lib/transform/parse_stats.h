/* The counts of what became of some text's lines. In a binary file, each record is a line. */
#pragma once

#include "base/vec.h"

/* Enough to show what is wrong with a file; the rest are only counted. */
#define SF_BAD_LINES_KEPT 20

typedef struct {
    uint64_t line; /* from 1 */
    char reason[504];
} sf_bad_line;

/* What was made of a slot's values, in the records that were parsed. Cache files store this. */
typedef struct {
    uint64_t filled;  /* stand for missing ones */
    uint64_t cut;     /* were past max_length */
    uint64_t dropped; /* gaps in lists, which no default filled */
    uint64_t wrapped; /* negative ids */
} sf_value_stats;

/* lines = records + blank + headers + continued + rejected + sampled_out + no_ids + filtered,
 * unless a plug-in or a stage makes several records of a line. All zeros is empty. */
typedef struct {
    uint64_t bytes, lines, records, blank, rejected, sampled_out, no_ids;
    uint64_t headers;        /* with titles and comments */
    uint64_t continued;      /* a row's lines after its first */
    uint64_t unknown_tokens; /* tokens whose name no slot has */
    uint64_t filtered;       /* records that a stage dropped */
    SF_VEC(sf_bad_line) bad;

    /* By field of the input schema. It may stop short. */
    SF_VEC(sf_value_stats) value_stats;

    /* By binding, likewise: a bit for each sf_time_unit that was served unconverted. */
    SF_VEC(uint8_t) units;

    uint64_t fatal_line; /* in a chunk's stats: the file's line at which its parser failed, or 0 */
    uint64_t dropped_line; /* likewise: the last that a stage dropped */
} sf_parse_stats;

/* The members before `bad`. Cache files store them, so add only at their end. */
#define SF_PARSE_STATS_COUNTS (offsetof(sf_parse_stats, bad) / sizeof(uint64_t))

/* These give false if memory ran out. */
bool sf_parse_stats_reject(sf_parse_stats *stats, uint64_t line, const char *reason);
bool sf_parse_stats_add_values(sf_parse_stats *stats, size_t field, sf_value_stats more);
bool sf_parse_stats_add_units(sf_parse_stats *stats, size_t binding, uint8_t units);

/* Adds `next`, the stats of the text that follows. */
bool sf_parse_stats_append(sf_parse_stats *stats, const sf_parse_stats *next);

/* Takes away the numbers of a part that was appended. */
void sf_parse_stats_subtract(sf_parse_stats *stats, const sf_parse_stats *part);

void sf_parse_stats_free(sf_parse_stats *stats);
