/* A MultiSlot line: for each slot in order, a count and that many values.
 *
 * sf_multislot_parse defines the grammar and words every error. The fast parser takes the lines
 * that it can prove good and declines the rest, so it can make nothing legal or illegal. */
#pragma once

#include "transform/cell_batch.h"

/* A line here is not empty, has no white space at either end, and is inside a chunk. Sets
 * `*has_negative` if an id has a minus sign. */
sf_result sf_multislot_parse(const sf_schema *schema, sf_line line, const sf_reservation *reserved,
                             bool *has_negative, sf_error *why);

/* Counts the negative ids of a good line. False if memory ran out. */
bool sf_multislot_count_wrapped(const sf_schema *schema, sf_line line, sf_parse_stats *stats);

/* For slots that have a transform: into the sheet's last row, each slot's number its address. */
void sf_multislot_cut(sf_cell_batch *batch, sf_line line);

typedef struct sf_multislot_fast sf_multislot_fast;

bool sf_multislot_fast_available(void);
sf_multislot_fast *sf_multislot_fast_new(const sf_schema *schema, sf_growth_hook *growth_hook);
void sf_multislot_fast_free(sf_multislot_fast *fast);

/* Takes all of the lines, which lie in order in one chunk, or none. */
bool sf_multislot_fast_parse(sf_multislot_fast *fast, const sf_line *lines, size_t count,
                             const sf_reservation *reserved);

/* Counts the negative ids of the lines that it has just taken. False if memory ran out. */
bool sf_multislot_fast_count_wrapped(const sf_multislot_fast *fast, const sf_line *lines,
                                     size_t count, const sf_reservation *reserved,
                                     sf_parse_stats *stats);
