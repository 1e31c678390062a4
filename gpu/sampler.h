/* Makes a graph's random choices in kernels, over its copy on the GPU. The results come back to the
 * host, which must size and lay out the batch, so a worker waits for each task. All of a batch's
 * hops are one. */
#pragma once

#include "gpu/hops.h"
#include "gpu/resident.h"
#include "graph/sampler.h"

typedef struct {
    sf_sampler sampler;
    const sf_resident *resident;
    sf_pool *pool;
    void *walks, *pairs, *neighbors, *hops[SF_HOP_KERNELS]; /* kernels */
} sf_gpu_sampler;

sf_result sf_gpu_sampler_open(sf_gpu_sampler *sampler, const sf_resident *resident, void *module,
                              sf_pool *pool, sf_error *error);
