/* Passes that have been copied to a GPU. Readers of one pass on one GPU share a reference-counted
 * copy. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "buffer/buffer.h"
#include "pack/device_backend.h"

typedef struct sf_resident {
    const void *original; /* the host's sf_blocks or sf_graph: the key of a look-up */
    sf_device *device;
    sf_buffer memory;
    sf_block_index index; /* of blocks, with the device's pointers */
    size_t references;
    LIST_ENTRY(sf_resident) link;
} sf_resident;

typedef struct {
    pthread_mutex_t lock; /* held for a whole upload, so that a pass is never copied twice */
    LIST_HEAD(, sf_resident) list;
} sf_resident_set;

/* Finds or uploads the copy of the spec's graph or blocks. Slow. SF_LIMIT if all copies on that GPU
 * would exceed the spec's resident_limit. */
sf_result sf_resident_acquire(sf_resident_set *set, const sf_device_packer_spec *spec,
                              sf_resident **resident, sf_error *error);
void sf_resident_release(sf_resident_set *set, sf_resident *resident);
