/* Makes a graph of a pass that has loaded its lines, in time linear in them. The pass is left with
 * one record for each node, in the served schema: its id and its features. */
#pragma once

#include "graph/spec.h"
#include "keys/key_fields.h"
#include "pass/memory_pass.h"

/* Set the first five. */
typedef struct {
    const sf_graph_spec *spec;
    const sf_schema *output_schema;
    sf_memory_pass *pass;
    sf_pool *pool;
    sf_task *done;

    sf_region graph; /* the caller's, afterwards */
    uint64_t fingerprint;
    uint64_t repeated_nodes; /* lines after a node's first */
    uint64_t shared_ids;     /* that nodes of several types have */

    sf_key_fields ends_only;
    sf_key_search search;
    sf_region patterns; /* uint64 by block */
    sf_region ends;     /* two node numbers for each line */
    sf_region facts;    /* by node */
    sf_arena_list arena_list;
    SF_VEC(const sf_block *) records;
} sf_graph_build;

/* Submits `done` once the pass has its outcome anew. sf_memory_pass_stop stops it. */
void sf_graph_build_start(sf_graph_build *build);

/* ---- For its own files ---- */

typedef struct {
    _Atomic uint32_t in_edges; /* a bit for each type that it has there, */
    uint32_t in_lines;         /* and in node lines */
    uint64_t line;             /* the record of its first, plus one; or 0 */
} sf_node_facts;

/* These fill in a graph that has its edges. */
void sf_graph_weigh(sf_graph *graph, const sf_edge_set *edges, sf_slice nodes);
void sf_graph_find_starts(sf_graph *graph);

/* Gives the number of a run's pairs, and writes them unless `pairs` is NULL. */
uint32_t sf_graph_list_pairs(const sf_graph *graph, sf_pair *pairs);
