#include "gpu/stream.h"

#include "gpu/kernels.h"

sf_result sf_gpu_stream_open(sf_gpu_stream *self, const sf_device *device, sf_error *error)
{
    *self = (sf_gpu_stream){.device = device};
    return SF_CU(device, error, cuStreamCreate, &self->handle, SF_CU_STREAM_NON_BLOCKING);
}

void sf_gpu_stream_close(sf_gpu_stream *self)
{
    SF_CU(self->device, NULL, cuStreamDestroy_v2, self->handle);
    sf_buffer_free(&self->staging);
    sf_buffer_free(&self->work);
}

static sf_result grow(sf_buffer *buffer, sf_memory memory, const sf_device *device, size_t bytes,
                      sf_error *error)
{
    if (buffer->address && buffer->bytes >= bytes)
        return SF_OK;
    sf_buffer_free(buffer);
    return sf_buffer_allocate(buffer, memory, device, bytes + bytes / 8, error);
}

sf_result sf_gpu_stream_reserve(sf_gpu_stream *self, size_t staging_bytes, size_t work_bytes,
                                sf_error *error)
{
    SF_TRY(grow(&self->staging, SF_PINNED, self->device, staging_bytes, error));
    return work_bytes ? grow(&self->work, SF_CUDA, self->device, work_bytes, error) : SF_OK;
}

sf_result sf_gpu_stream_copy(sf_gpu_stream *self, void *to, const void *from, size_t bytes,
                             sf_error *error)
{
    return sf_device_copy(self->device, to, from, bytes, self->handle, error);
}

sf_result sf_gpu_stream_launch(sf_gpu_stream *self, void *kernel, uint64_t threads, uint32_t y,
                               uint32_t z, sf_error *error)
{
    void *parameters[] = {&self->work.address};
    unsigned x = (unsigned)sf_ceil_div(threads, SF_KERNEL_THREADS);
    return SF_CU(self->device, error, cuLaunchKernel, kernel, x, y, z, SF_KERNEL_THREADS, 1, 1, 0,
                 self->handle, parameters, NULL);
}
