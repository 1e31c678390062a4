/* One stream and its working memory. While one lane's copy or kernels run, a worker fills the
 * next lane. Buffers only grow, so steady batches allocate nothing. */
#pragma once

#include <pthread.h>

#include "buffer/buffer.h"
#include "gpu/resident.h"
#include "pack/packer.h"

typedef struct {
    void *locate, *scan, *copy;
} sf_kernels;

typedef struct {
    const sf_device *device;
    void *stream;
    sf_buffer staging; /* pinned */
    sf_buffer work;    /* on the device: a copy of the staging's head, then the kernels' scratch */

    sf_workers *workers;
    sf_task *done;
    int status;
    pthread_mutex_t ending; /* keeps the lane until the call that queued its end has returned */
} sf_gpu_stream;

sf_result sf_gpu_stream_new(const sf_device *device, sf_workers *workers, void **lane,
                            sf_error *error);
void sf_gpu_stream_free(sf_gpu_stream *lane);
sf_result sf_gpu_stream_grow(sf_gpu_stream *lane, size_t staging_bytes, size_t work_bytes,
                             sf_error *error);

/* Queues a kernel, whose argument is the work buffer, on a grid of `threads` by `y` by `z`. */
sf_result sf_gpu_stream_run(sf_gpu_stream *lane, void *kernel, uint64_t threads, uint32_t y,
                            uint32_t z, sf_error *error);

/* These queue work on the lane's stream, which must be idle at first. */

/* Packs one job on the host, and copies it over. */
sf_result sf_gpu_stream_copy(sf_gpu_stream *lane, const sf_columns *columns, sf_pack_task *task,
                             sf_error *error);

/* Runs the first producer, the slots, as kernels: on the resident pass or, with none, on records
 * gathered now. Any other producers run on the host. */
sf_result sf_gpu_stream_launch(sf_gpu_stream *lane, const sf_kernels *kernels,
                               const sf_resident *resident, const sf_columns *columns,
                               sf_pack_task *tasks, uint32_t count, sf_error *error);
