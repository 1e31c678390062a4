/* A graph: for each type of edge, an adjacency list in compressed sparse row (CSR) form. It is one
 * allocation with no pointers inside, so it reads the same on a GPU. Nodes are numbered in the
 * order of their ids, and a node's edges are in file order. */
#pragma once

#include "base/core.h"

#define SF_MAX_NODE_TYPES 32
#define SF_MAX_EDGE_TYPES 64
#define SF_MAX_PATHS 32
#define SF_MAX_PATH_STEPS 32
#define SF_NO_NODE UINT32_MAX

/* An array in the graph. The structs below store each array as its byte offset from the graph's
 * start, or 0 if it is absent; their comments give the type of its items. */
#define SF_GRAPH_ARRAY(graph, type, offset) ((type *)((const char *)(graph) + (offset)))

typedef struct {
    uint64_t offsets;     /* uint32 x (nodes + 1) */
    uint64_t targets;     /* uint32 */
    uint64_t weights;     /* float */
    uint64_t weight_sums; /* uint64: the prefix sums of each node's weights, scaled to integers */
    uint32_t count;
    uint8_t from, to; /* node types */
} sf_edge_set;

/* A meta-path: the edge types that a walk follows. It repeats only if it ends at the type of node
 * at which it began. */
typedef struct {
    uint32_t step_count;
    uint32_t length;                  /* of its walks, in nodes */
    uint8_t steps[SF_MAX_PATH_STEPS]; /* edge types */

    /* An epoch's walks are numbered by path, start node and first step. */
    uint64_t first_walk;
    uint64_t starts;      /* uint32: the nodes that have a first step */
    uint64_t first_walks; /* uint64: each start's first walk within the path, if walk_degree > 1 */
    uint32_t start_count;
} sf_meta_path;

/* One skip-gram pair of a walk group. Word2vec gives each column of a walk a random radius up to
 * `window`; here the radii are stratified instead. A walk group is `window` consecutive walks, over
 * which each column has every radius once, by a random rotation. So every group has the same list
 * of pairs, and a pair's position in the epoch identifies its walk before any walk is made. */
typedef struct {
    uint16_t centre, context; /* columns */
    uint16_t nth; /* of the group's walks, counted from that with the widest radius there */
} sf_pair;

typedef struct sf_graph {
    uint64_t bytes;
    uint32_t nodes;
    uint64_t ids; /* uint64, ascending */

    uint32_t node_type_count, edge_type_count, path_count;
    uint64_t members; /* uint32: the nodes of each type in turn */
    uint64_t first_member[SF_MAX_NODE_TYPES + 1];
    sf_edge_set edges[SF_MAX_EDGE_TYPES];
    sf_meta_path paths[SF_MAX_PATHS];

    uint64_t walks; /* in an epoch */
    uint32_t walk_len, walk_degree, window;
    uint32_t excluded[SF_MAX_NODE_TYPES]; /* by the centre's type: a bit for each context type */
    uint64_t pairs;                       /* sf_pair: those of one walk group */
    uint32_t pair_count;
} sf_graph;

/* A node's edges of one type: its range of the edge set's arrays. */
typedef struct {
    uint32_t first, degree;
} sf_neighbors;

SF_HOST_DEVICE sf_neighbors sf_neighbors_of(const sf_graph *graph, const sf_edge_set *edges,
                                            uint32_t node)
{
    const uint32_t *offsets = SF_GRAPH_ARRAY(graph, const uint32_t, edges->offsets) + node;
    sf_neighbors neighbors = {offsets[0], offsets[1] - offsets[0]};
    return neighbors;
}

/* The edges that lead to a column of a walk; `column` is at least 1. */
SF_HOST_DEVICE const sf_edge_set *sf_path_edges(const sf_graph *graph, const sf_meta_path *path,
                                                uint32_t column)
{
    return &graph->edges[path->steps[(column - 1) % path->step_count]];
}

SF_HOST_DEVICE bool sf_path_has_pair(const sf_graph *graph, const sf_meta_path *path, sf_pair pair)
{
    uint32_t start = graph->edges[path->steps[0]].from;
    if (pair.centre >= path->length || pair.context >= path->length)
        return false;
    uint32_t excluded =
        graph->excluded[pair.centre ? sf_path_edges(graph, path, pair.centre)->to : start];
    return !excluded ||
           !(excluded >> (pair.context ? sf_path_edges(graph, path, pair.context)->to : start) & 1);
}
