#include "gpu/sampler.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/stream.h"

/* Both of a lane's buffers hold the task, `in` and `out`, and the device's then the scratch. */
static sf_result queue(const sf_gpu_sampler *self, sf_gpu_stream *lane, const sf_graph_task *task,
                       size_t out_at, sf_error *error)
{
    size_t out_bytes = task->out_count * sizeof(uint32_t), scratch_at = out_at + out_bytes;
    SF_TRY(sf_gpu_stream_grow(lane, scratch_at, scratch_at + task->scratch_count * sizeof(uint32_t),
                              error));
    char *host = lane->staging.address, *device = lane->work.address;
    sf_graph_task *told = memcpy(host, task, sizeof *task);
    told->graph = (const sf_graph *)self->resident->memory.address;
    told->in = (const uint32_t *)(device + sizeof *task);
    told->out = (uint32_t *)(device + out_at);
    told->scratch = (uint32_t *)(device + scratch_at);
    if (task->in_count)
        memcpy(told + 1, task->in, task->in_count * sizeof(uint32_t));
    SF_TRY(sf_device_copy(lane->device, device, host, out_at, lane->stream, error));
    if (task->walk_count)
        SF_TRY(sf_gpu_stream_run(lane, self->walks, task->walk_count, 1, 1, error));
    if (task->kind == SF_SAMPLE_PAIRS)
        SF_TRY(sf_gpu_stream_run(lane, self->pairs, task->out_count / 2, 1, 1, error));
    if (task->kind == SF_SAMPLE_NEIGHBORS)
        SF_TRY(sf_gpu_stream_run(lane, self->neighbors, task->in_count / 2, 1, 1, error));
    return sf_device_copy(lane->device, host + out_at, device + out_at, out_bytes, lane->stream,
                          error);
}

static sf_result run(const sf_sampler *sampler, void **state, const sf_graph_task *task,
                     sf_error *error)
{
    const sf_gpu_sampler *self = SF_CONTAINER_OF(sampler, const sf_gpu_sampler, sampler);
    if (!*state)
        SF_TRY(sf_gpu_stream_new(self->resident->device, NULL, state, error));
    sf_gpu_stream *lane = *state;
    size_t out_at = sizeof *task + task->in_count * sizeof(uint32_t);
    sf_result queued = queue(self, lane, task, out_at, error);
    SF_TRY(SF_CU(lane->device, queued == SF_OK ? error : NULL, cuStreamSynchronize, lane->stream));
    if (queued == SF_OK)
        memcpy(task->out, lane->staging.address + out_at, task->out_count * sizeof(uint32_t));
    return queued;
}

static void free_lane(const sf_sampler *sampler, void *lane)
{
    sf_gpu_stream_free(lane);
}

sf_result sf_gpu_sampler_open(sf_gpu_sampler *self, const sf_resident *resident, void *module,
                              sf_error *error)
{
    const sf_device *device = resident->device;
    *self = (sf_gpu_sampler){{run, free_lane}, resident};
    SF_TRY(SF_CU(device, error, cuModuleGetFunction, &self->walks, module, "sf_walks_kernel"));
    SF_TRY(SF_CU(device, error, cuModuleGetFunction, &self->pairs, module, "sf_pairs_kernel"));
    return SF_CU(device, error, cuModuleGetFunction, &self->neighbors, module,
                 "sf_neighbors_kernel");
}
