/* GraphSAGE neighbor sampling: at each hop, every node in the batch so far samples its neighbors
 * over every type of edge, and the new ones join the batch. */
#pragma once

#include "graph/graph_batch.h"

/* Fills the batch's node_map, inverse and hops from its `nodes`. The random choices depend on the
 * epoch's `key` and on `position`, the batch's first. */
sf_result sf_sample_hops(const sf_graph *graph, const sf_graph_spec *spec, philox4x32_key_t key,
                         uint64_t position, sf_graph_batch *batch, sf_error *error);
