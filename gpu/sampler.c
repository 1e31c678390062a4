#include "gpu/sampler.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/stream.h"

/* Both of the stream's buffers hold the task, `in` and `out`; the work buffer then the scratch. */
static sf_result queue(const sf_gpu_sampler *self, sf_gpu_stream *stream, const sf_graph_task *task,
                       size_t out_at, sf_error *error)
{
    size_t out_bytes = task->out_count * sizeof(uint32_t), scratch_at = out_at + out_bytes;
    size_t work_bytes = scratch_at + task->scratch_count * sizeof(uint32_t);
    SF_TRY(sf_gpu_stream_reserve(stream, scratch_at, work_bytes, error));
    char *host = stream->staging.address, *device = stream->work.address;
    sf_graph_task *kernel_task = memcpy(host, task, sizeof *task);
    kernel_task->graph = (const sf_graph *)self->resident->memory.address;
    kernel_task->in = (const uint32_t *)(device + sizeof *task);
    kernel_task->out = (uint32_t *)(device + out_at);
    kernel_task->scratch = (uint32_t *)(device + scratch_at);
    if (task->in_count)
        memcpy(kernel_task + 1, task->in, task->in_count * sizeof(uint32_t));
    SF_TRY(sf_gpu_stream_copy(stream, device, host, out_at, error));
    if (task->walk_count)
        SF_TRY(sf_gpu_stream_launch(stream, self->walks, 0, task->walk_count, 1, 1, error));
    if (task->kind == SF_SAMPLE_PAIRS)
        SF_TRY(sf_gpu_stream_launch(stream, self->pairs, 0, task->out_count / 2, 1, 1, error));
    if (task->kind == SF_SAMPLE_NEIGHBORS)
        SF_TRY(sf_gpu_stream_launch(stream, self->neighbors, 0, task->in_count / 2, 1, 1, error));
    return sf_gpu_stream_copy(stream, host + out_at, device + out_at, out_bytes, error);
}

static void free_lane(const sf_sampler *sampler, void *lane)
{
    sf_gpu_stream_close(lane);
    free(lane);
}

static sf_result new_lane(const sf_gpu_sampler *self, void **lane, sf_error *error)
{
    if (!(*lane = malloc(sizeof(sf_gpu_stream))))
        return sf_fail_memory(error);
    return sf_gpu_stream_open(*lane, self->resident->memory.device, self->pool, error);
}

static sf_result run(const sf_sampler *sampler, void **lane, const sf_graph_task *task,
                     sf_error *error)
{
    const sf_gpu_sampler *self = SF_CONTAINER_OF(sampler, const sf_gpu_sampler, sampler);
    if (!*lane)
        SF_TRY(new_lane(self, lane, error));
    sf_gpu_stream *stream = *lane;
    size_t out_at = sizeof *task + task->in_count * sizeof(uint32_t);
    sf_result queued = queue(self, stream, task, out_at, error);
    sf_error *first_error = queued == SF_OK ? error : NULL;
    SF_TRY(sf_gpu_stream_wait(stream, first_error));
    if (queued == SF_OK)
        memcpy(task->out, stream->staging.address + out_at, task->out_count * sizeof(uint32_t));
    return queued;
}

static sf_result run_hops(const sf_sampler *sampler, void **lane, const sf_hops_task *task,
                          sf_error *error)
{
    const sf_gpu_sampler *self = SF_CONTAINER_OF(sampler, const sf_gpu_sampler, sampler);
    if (!*lane)
        SF_TRY(new_lane(self, lane, error));
    return sf_device_hops(*lane, self->hops, (const sf_graph *)self->resident->memory.address, task,
                          error);
}

sf_result sf_gpu_sampler_open(sf_gpu_sampler *self, const sf_resident *resident, void *module,
                              sf_pool *pool, sf_error *error)
{
    const sf_device *device = resident->memory.device;
    *self = (sf_gpu_sampler){.sampler = {.run = run, .run_hops = run_hops, .free_lane = free_lane},
                             .resident = resident,
                             .pool = pool};
    SF_TRY(sf_hop_kernels_find(self->hops, device, module, error));
    SF_TRY(SF_CU(device, error, cuModuleGetFunction, &self->walks, module, "sf_walks_kernel"));
    SF_TRY(SF_CU(device, error, cuModuleGetFunction, &self->pairs, module, "sf_pairs_kernel"));
    return SF_CU(device, error, cuModuleGetFunction, &self->neighbors, module,
                 "sf_neighbors_kernel");
}
