/* What the config says of a graph. */
#pragma once

#include "format/graph/lines.h"
#include "graph/graph.h"

#define SF_MAX_HOPS 8
#define SF_NODE_SLOT "ids" /* the first slot of the output schema; the features follow */

typedef enum {
    SF_TRAINING,  /* positions are skip-gram pairs */
    SF_WALKING,   /* positions are walks */
    SF_INFERRING, /* positions are nodes */
} sf_graph_phase;

/* The edge types that the files of one pattern fill. */
typedef struct {
    uint32_t type;
    int32_t reverse; /* the type that gets the edges reversed, or -1 */
} sf_edge_source;

typedef struct {
    sf_graph shape; /* the graph's types, paths and counts, with no arrays */
    sf_graph_format_spec format_spec;
    sf_strings edge_types;
    SF_VEC(sf_edge_source) sources; /* by pattern */
    bool weighted, returns_weights, returns_degrees;
    uint32_t hops, fan_outs[SF_MAX_HOPS];
    uint32_t inferred_types; /* a bit for each node type */
    sf_graph_phase phase;    /* of a reader that names none */
    uint64_t chunk_walks, chunk_nodes;
} sf_graph_spec;
