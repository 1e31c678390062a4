/* The blocks that a stream has parsed and still needs, in order, and their memory. Each block is an
 * allocation of its own, reused for a later one. The caller locks. */
#pragma once

#include "base/vec.h"
#include "block/block.h"
#include "memory/pool.h"

/* A place in the stream. */
typedef struct {
    uint64_t records, bytes; /* before it */
} sf_mark;

/* Start it as {pool}. */
typedef struct {
    sf_pool *pool;
    SF_VEC(const sf_block *) blocks;
    SF_VEC(sf_mark) starts; /* by block */
    sf_mark end;
    struct sf_block_allocation *spare;
} sf_block_queue;

/* A block's memory, which must be either pushed or recycled. */
sf_result sf_block_queue_allocate(sf_block_queue *block_queue, size_t bytes, void **memory,
                                  sf_error *error);
bool sf_block_queue_push(sf_block_queue *block_queue, const sf_block *block);
void sf_block_queue_recycle(sf_block_queue *block_queue, const sf_block *block);

/* How many of the blocks start before `record`. */
size_t sf_block_queue_rank(const sf_block_queue *block_queue, uint64_t record);

/* Of the blocks that start at `record` or later. */
uint64_t sf_block_queue_bytes_from(const sf_block_queue *block_queue, uint64_t record);

/* Recycles the blocks that lie wholly before `record`. */
void sf_block_queue_trim(sf_block_queue *block_queue, uint64_t record);

void sf_block_queue_free_spare(sf_block_queue *block_queue);
void sf_block_queue_free(sf_block_queue *block_queue);
