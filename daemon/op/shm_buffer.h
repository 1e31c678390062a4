/* The daemon's end of a shared buffer (proto/shm_layout.h): a memfd that a client also maps,
 * charged to a pool. Allocating and freeing are slow, and so run on a worker. */
#pragma once

#include "buffer/buffer.h"
#include "memory/pool.h"
#include "proto/shm_layout.h"

typedef struct {
    sf_shm_view view;
    sf_pool *pool; /* pays for the next allocation */
    int fd;        /* of new memory, until the client is sent it; otherwise -1 */

    sf_buffer memory;
    sf_pool *charged_pool;
} shm_buffer;

/* With no memory until `view.allocate` is called. */
void shm_buffer_init(shm_buffer *self);
void shm_buffer_free(shm_buffer *self);

/* Fails unless the memory holds arrays of these counts, and `are_expected` by the operation. */
sf_result shm_buffer_check(const shm_buffer *self, sf_shm_counts counts, bool are_expected,
                           sf_error *error);
