/* Private to libslotfeed: what a reader, or a working set, keeps of the trainer's GPUs. */
#pragma once

#include <pthread.h>

#include "base/vec.h"
#include "buffer/buffer.h"
#include "buffer/fence.h"
#include "ring/ring.h"

typedef SF_VEC(sf_fence) sf_fences;

/* Thread-safe. */
typedef struct sf_client_gpu {
    sf_device *device; /* where the memory is, or what pins it */
    void *stream;      /* of its own, so that its copies do not wait for the trainer's work */

    pthread_mutex_t lock;
    SF_VEC(sf_device *) others; /* that a pinned batch has been copied to */
    SF_VEC(sf_buffer) spare;    /* freeing would wait for the whole GPU */
} sf_client_gpu;

/* Takes "cpu", which gives NULL, "cuda[:N]" or "pinned[:N]". */
sf_result sf_client_gpu_open(const char *name, sf_memory *memory, sf_client_gpu **gpu,
                             sf_error *error);
void sf_client_gpu_close(sf_client_gpu *gpu);

sf_sharing sf_client_gpu_sharing(const sf_client_gpu *gpu);

/* Buffers of one kind of memory, for batches that are not in the ring. */
sf_result sf_client_gpu_take(sf_client_gpu *gpu, sf_memory memory, size_t bytes, sf_buffer *buffer,
                             sf_error *error);
void sf_client_gpu_give_back(sf_client_gpu *gpu, sf_buffer *buffer);

/* Adds a fence, not yet placed, unless the stream has one. `ordinal` is as in sf_batch_use_on_gpu.
 */
sf_result sf_client_gpu_add_fence(sf_client_gpu *gpu, int ordinal, void *stream, sf_fences *fences,
                                  sf_error *error);

/* The same for the default stream of each GPU that this process uses. */
void sf_client_gpu_add_default_fences(sf_client_gpu *gpu, sf_fences *fences);
