/* The scalar parser of a MultiSlot line, which defines the grammar and words every error. */
#pragma once

#include "transform/cell_batch.h"

/* A line here is not empty, has no white space at either end, and is inside a chunk. Sets
 * `*has_negative` if an id has a minus sign. */
sf_result sf_multislot_parse(const sf_schema *schema, sf_line line, const sf_reservation *reserved,
                             bool *has_negative, sf_error *why);

/* Counts the negative ids of a good line. False if memory ran out. */
bool sf_multislot_count_wrapped(const sf_schema *schema, sf_line line, sf_parse_stats *stats);

/* With a mapping: tokenizes into the batch's last row. A slot's number is its input column. */
void sf_multislot_tokenize(sf_cell_batch *batch, sf_line line);
