/* A sampler runs sf_graph_tasks: on the CPU, or on a GPU that has a copy of the graph. */
#pragma once

#include "base/error.h"
#include "graph/sampling.h"
#include "graph/spec.h"

/* All hops from the nodes in the batch's `node_map`. */
typedef struct {
    const sf_graph *graph;
    const sf_graph_spec *spec;
    philox4x32_key_t key;
    uint64_t position;
    struct sf_graph_batch *batch;
} sf_hops_task;

typedef struct sf_sampler sf_sampler;
struct sf_sampler {
    /* The task's arrays are in host memory. `*lane` is the sampler's state for the calling lane,
     * NULL at first. */
    sf_result (*run)(const sf_sampler *sampler, void **lane, const sf_graph_task *task,
                     sf_error *error);
    /* Optional. It adds only the keys of the `node_map`. SF_PENDING if it declines the batch, which
     * then goes through `run`, a hop and an edge type at a time. */
    sf_result (*run_hops)(const sf_sampler *sampler, void **lane, const sf_hops_task *task,
                          sf_error *error);
    void (*free_lane)(const sf_sampler *sampler, void *lane);
};

extern const sf_sampler sf_cpu_sampler;
