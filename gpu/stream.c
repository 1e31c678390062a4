#include "gpu/stream.h"

#include "gpu/kernels.h"

sf_result sf_gpu_stream_open(sf_gpu_stream *self, const sf_device *device, sf_pool *pool,
                             sf_error *error)
{
    *self = (sf_gpu_stream){.device = device, .tracker = sf_tracker_of(pool, SF_RINGS)};
    return sf_device_new_stream(device, &self->handle, error);
}

void sf_gpu_stream_close(sf_gpu_stream *self)
{
    if (self->handle) {
        sf_gpu_stream_wait(self, NULL);
        SF_CU(self->device, NULL, cuStreamDestroy_v2, self->handle);
    }
    sf_buffer_free(&self->staging);
    sf_buffer_free(&self->work);
    sf_tracker_clear(&self->tracker);
}

static sf_result grow(sf_gpu_stream *self, sf_buffer *buffer, sf_memory memory, size_t bytes,
                      sf_error *error)
{
    if (buffer->address && buffer->bytes >= bytes)
        return SF_OK;
    bytes = sf_round_up(bytes + bytes / 8 + 1, SF_CACHE_LINE);
    sf_tracker_remove(&self->tracker, buffer->bytes);
    sf_buffer_free(buffer);
    SF_TRY(sf_tracker_add(&self->tracker, bytes, error));
    return sf_buffer_allocate(buffer, memory, self->device, bytes, error);
}

sf_result sf_gpu_stream_reserve(sf_gpu_stream *self, size_t staging_bytes, size_t work_bytes,
                                sf_error *error)
{
    SF_TRY(grow(self, &self->staging, SF_PINNED, staging_bytes, error));
    return work_bytes ? grow(self, &self->work, SF_CUDA, work_bytes, error) : SF_OK;
}

sf_result sf_gpu_stream_copy(sf_gpu_stream *self, void *to, const void *from, size_t bytes,
                             sf_error *error)
{
    return sf_device_copy(self->device, to, from, bytes, self->handle, error);
}

sf_result sf_gpu_stream_launch(sf_gpu_stream *self, void *kernel, size_t at, uint64_t threads,
                               uint32_t y, uint32_t z, sf_error *error)
{
    void *parameters[] = {&(char *){self->work.address + at}};
    unsigned x = (unsigned)sf_ceil_div(threads, SF_KERNEL_THREADS);
    return SF_CU(self->device, error, cuLaunchKernel, kernel, x, y, z, SF_KERNEL_THREADS, 1, 1, 0,
                 self->handle, parameters, NULL);
}

sf_result sf_gpu_stream_wait(sf_gpu_stream *self, sf_error *error)
{
    sf_fence fence = {.device = self->device, .stream = self->handle};
    int status = sf_fence_wait(&fence);
    sf_fence_remove(&fence);
    return sf_driver_check(&self->device->driver, "a stream", status, error);
}
