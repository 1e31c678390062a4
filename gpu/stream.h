/* A CUDA stream and its working memory: the state of one lane. While one stream's copy or kernels
 * run, a worker fills the next stream's staging buffer. Buffers only grow, so steady batches
 * allocate nothing. */
#pragma once

#include "buffer/buffer.h"
#include "buffer/fence.h"
#include "memory/tracker.h"

typedef struct {
    const sf_device *device;
    void *handle;      /* the CUstream */
    sf_buffer staging; /* pinned */
    sf_buffer work;    /* on the device: the kernels' input, copied from the staging, and scratch */
    sf_tracker tracker; /* of both */
} sf_gpu_stream;

/* Close it even if this fails. */
sf_result sf_gpu_stream_open(sf_gpu_stream *stream, const sf_device *device, sf_pool *pool,
                             sf_error *error);

/* Waits for what is queued. */
void sf_gpu_stream_close(sf_gpu_stream *stream);

/* Grows the buffers, losing their contents; the stream must be idle. With `work_bytes` 0, nothing
 * is allocated on the device. */
sf_result sf_gpu_stream_reserve(sf_gpu_stream *stream, size_t staging_bytes, size_t work_bytes,
                                sf_error *error);

/* Queues a copy. */
sf_result sf_gpu_stream_copy(sf_gpu_stream *stream, void *to, const void *from, size_t bytes,
                             sf_error *error);

/* Queues a kernel, whose argument points `at` bytes into the work buffer, on a grid of `threads` by
 * `y` by `z`. */
sf_result sf_gpu_stream_launch(sf_gpu_stream *stream, void *kernel, size_t at, uint64_t threads,
                               uint32_t y, uint32_t z, sf_error *error);

/* Sleeps until the stream is idle. cuStreamSynchronize would spin. */
sf_result sf_gpu_stream_wait(sf_gpu_stream *stream, sf_error *error);
