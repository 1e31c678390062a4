/* The blocks that a stream has parsed and still needs, in order, and their memory. Each block is an
 * allocation of its own, reused for a later one. The caller locks. */
#pragma once

#include <sys/queue.h>

#include "base/vec.h"
#include "block/block.h"
#include "memory/pool.h"

/* How much of the stream lies before some point. */
typedef struct {
    uint64_t records, bytes;
} sf_stream_offset;

/* An empty queue is {.pool = pool}. */
typedef struct {
    sf_pool *pool;
    SF_VEC(const sf_block *) blocks;
    SF_VEC(sf_stream_offset) starts; /* by block */
    sf_stream_offset end;
    SLIST_HEAD(, sf_block_allocation) spare;
} sf_block_queue;

/* A block's memory, which must be either pushed or recycled. */
sf_result sf_block_queue_allocate(sf_block_queue *queue, size_t bytes, void **memory,
                                  sf_error *error);
bool sf_block_queue_push(sf_block_queue *queue, const sf_block *block);
void sf_block_queue_recycle(sf_block_queue *queue, const sf_block *block);

/* How many of the blocks start before `record`. */
size_t sf_block_queue_rank(const sf_block_queue *queue, uint64_t record);

/* The bytes of the blocks that start at `record` or later. */
uint64_t sf_block_queue_bytes_from(const sf_block_queue *queue, uint64_t record);

/* Recycles the blocks that lie wholly before `record`. */
void sf_block_queue_trim(sf_block_queue *queue, uint64_t record);

void sf_block_queue_free_spare(sf_block_queue *queue);
void sf_block_queue_free(sf_block_queue *queue);
