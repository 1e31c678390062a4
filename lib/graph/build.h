/* The step that builds a graph from a pass of edge lines and node lines, in time linear in them.
 * It leaves the pass one record for each node, in the output schema: its id and its features. */
#pragma once

#include "graph/spec.h"
#include "keys/key_fields.h"
#include "pass/step.h"

typedef struct {
    sf_pass_step step;
    const sf_graph_spec *spec;
    const sf_schema *output_schema;

    /* The results. */
    sf_region graph; /* an sf_graph, for the caller to free */
    uint64_t fingerprint;
    uint64_t repeated_nodes; /* node lines that repeat an id */
    uint64_t shared_ids;     /* ids that nodes of several types have */

    sf_pass_data *data;
    sf_key_fields ends_only;
    sf_key_search search; /* finds the distinct ids; a node's number is its id's rank */
    bool is_searching;
    sf_region patterns; /* uint64 by block: the index of its file's pattern */
    sf_region ends;     /* two node numbers for each line */
    sf_region nodes;    /* what the lines say of each node */
    SF_VEC(const sf_block *) records;
} sf_graph_build;

/* Borrows both. Add the result's `step` to a memory pass. */
sf_graph_build sf_graph_build_step(const sf_graph_spec *spec, const sf_schema *output_schema);
