/* The lines of a graph's files, as records of one schema:
 *
 *     source target [weight]              ends, weight
 *     type id [slot:value,value...]...    ends (the id, twice), type, features */
#pragma once

#include "format/format.h"
#include "format/graph/file_header.h"

/* Its options are an sf_graph_format_spec. No config names it, so it is in no registry. */
extern const sf_format_ops sf_format_graph;

/* That schema's first fields. The features follow, and then the weight. */
enum {
    SF_ENDS_FIELD,
    SF_TYPE_FIELD
};

typedef struct {
    sf_strings node_types;
    SF_VEC(sf_edge_columns) columns; /* by pattern */
    size_t edge_patterns;            /* the files of later patterns hold nodes */
    bool keeps_weights;
} sf_graph_format_spec;
