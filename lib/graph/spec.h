/* What the config says of a graph. */
#pragma once

#include "format/graph/lines.h"
#include "graph/graph.h"

#define SF_MAX_HOPS 8
#define SF_NODE_SLOT "ids" /* the served schema's first; the features follow */

typedef enum {
    SF_TRAINING,
    SF_WALKING,
    SF_INFERRING,
} sf_graph_phase;

/* Where one pattern's edges go. */
typedef struct {
    uint32_t type;
    int32_t reverse; /* the type that gets them flipped, or -1 */
} sf_edge_source;

typedef struct {
    sf_graph shape; /* its types, paths and numbers, with no arrays */
    sf_graph_format_spec format_spec;
    sf_strings edge_types;
    SF_VEC(sf_edge_source) sources; /* by pattern */
    bool weighted, returns_weights, returns_degrees;
    uint32_t hops, fan_outs[SF_MAX_HOPS];
    uint32_t inferred_types; /* a bit for each */
    sf_graph_phase phase;    /* of a reader that names none */
    uint64_t chunk_walks, chunk_nodes;
} sf_graph_spec;
