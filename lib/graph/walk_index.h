/* The arrays that random walks need beyond the edges, filled in once a graph has its edges. */
#pragma once

#include "graph/graph.h"
#include "runtime/phases.h"

/* Writes the cumulative weights of those nodes' edges, for sampling by binary search. */
void sf_graph_sum_weights(sf_graph *graph, const sf_edge_set *edges, sf_slice nodes);

/* Lists the nodes at which each path can start, and numbers an epoch's walks. */
void sf_graph_find_starts(sf_graph *graph);

/* Counts the skip-gram pairs (see sf_pair), and writes them unless `pairs` is NULL. */
uint32_t sf_graph_list_pairs(const sf_graph *graph, sf_pair *pairs);
