/* A sampler runs sf_graph_tasks: on the CPU, or on a GPU that has a copy of the graph. */
#pragma once

#include "base/error.h"
#include "graph/sampling.h"

typedef struct sf_sampler sf_sampler;
struct sf_sampler {
    /* The task's arrays are in host memory. `*lane` is the sampler's state for the calling lane,
     * NULL at first. */
    sf_result (*run)(const sf_sampler *sampler, void **lane, const sf_graph_task *task,
                     sf_error *error);
    void (*free_lane)(const sf_sampler *sampler, void *lane);
};

extern const sf_sampler sf_cpu_sampler;
