/* The host's side of gpu/hop_round.h. */
#pragma once

#include "gpu/stream.h"
#include "graph/graph_batch.h"

#define SF_HOP_KERNELS 8

sf_result sf_hop_kernels_find(void *kernels[SF_HOP_KERNELS], const sf_device *device, void *module,
                              sf_error *error);

/* As a sampler's `run_hops`, on an idle stream. `resident` is the graph's copy. */
sf_result sf_device_hops(sf_gpu_stream *stream, void *const kernels[SF_HOP_KERNELS],
                         const sf_graph *resident, const sf_hops_task *task, sf_error *error);
