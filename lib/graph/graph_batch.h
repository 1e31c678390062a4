/* What sampling one batch of a graph leaves in a pack task, for the graph's column writers. The
 * arrays are reused from batch to batch. */
#pragma once

#include "base/id_map.h"
#include "graph/sampler.h"
#include "graph/spec.h"
#include "pack/pack_task.h"

typedef SF_VEC(uint32_t) sf_u32_vec;

/* The edges sampled in one hop. Their ends are rows of the batch. */
typedef struct {
    uint32_t nodes_before, nodes_after;
    sf_u32_vec sources; /* the neighbor that was sampled */
    sf_u32_vec targets; /* the node that sampled it */
    SF_VEC(float) weights;
    uint32_t splits[SF_MAX_EDGE_TYPES]; /* where each type's edges end */
} sf_hop;

typedef struct sf_graph_batch {
    const sf_sampler *sampler;
    void *lane;                  /* the sampler's own state */
    sf_u32_vec in, scratch, out; /* the arrays of the current sf_graph_task */

    SF_VEC(uint64_t) nodes; /* of the pairs, or of the walks end to end */
    sf_u32_vec lengths;     /* of the walks */

    /* Only with hops. */
    sf_id_map node_map; /* the distinct nodes, which are the batch's rows */
    sf_u32_vec inverse; /* the row of each of `nodes` */
    sf_hop hops[SF_MAX_HOPS];
} sf_graph_batch;

/* Adds an empty batch to the task, as the state of `owner`. NULL if memory ran out. */
sf_graph_batch *sf_graph_batch_add(sf_pack_task *task, const void *owner,
                                   const sf_sampler *sampler);

/* Points `task` at the batch's arrays, and has the sampler run it. The caller has filled `in`. */
sf_result sf_graph_batch_run(sf_graph_batch *batch, sf_graph_task *task, sf_error *error);
