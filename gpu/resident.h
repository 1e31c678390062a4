/* Passes that have been copied to a GPU. Readers of one pass on one GPU share a copy, which goes
 * with the last of them. */
#pragma once

#include <pthread.h>

#include "block/blocks.h"
#include "buffer/buffer.h"
#include "graph/graph.h"

/* What is copied: the graph or, if that is NULL, the blocks. */
typedef struct {
    const sf_blocks *blocks;
    const sf_graph *graph;
} sf_original;

typedef struct sf_resident {
    sf_block_index index; /* with the device's pointers */

    const sf_blocks *blocks;
    sf_device *device;
    sf_buffer memory;
    size_t readers;
    struct sf_resident *next;
} sf_resident;

/* Start it as {PTHREAD_MUTEX_INITIALIZER}. */
typedef struct {
    pthread_mutex_t lock;
    sf_resident *first;
} sf_residents;

/* Slow. SF_LIMIT if all copies on that GPU would take more than `limit` bytes. */
sf_result sf_resident_acquire(sf_residents *all, sf_original original, const sf_uuid *uuid,
                              uint64_t limit, sf_resident **resident, sf_error *error);
void sf_resident_release(sf_residents *all, sf_resident *resident);
