/* The lines of a graph's files, as records of one schema:
 *
 *     source target [weight]              ends, weight
 *     type id [slot:value,value...]...    ends (the id, twice), type, features */
#pragma once

#include "format/intake.h"
#include "source/chunk.h"

/* Its first fields. The features follow, and then the weight. */
enum {
    SF_ENDS_FIELD,
    SF_TYPE_FIELD
};

typedef struct {
    sf_strings node_types;
    size_t edge_patterns; /* the files of later patterns hold nodes */
    bool keeps_weights;
} sf_graph_grammar;

/* False if memory ran out. */
bool sf_graph_lines_parse(sf_intake *intake, const sf_graph_grammar *grammar, sf_chunk chunk,
                          size_t pattern, bool is_first);
