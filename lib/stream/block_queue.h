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
    struct sf_parcel *spare;
} sf_backlog;

/* A block's memory, which must be either pushed or recycled. */
sf_result sf_backlog_allocate(sf_backlog *backlog, size_t bytes, void **memory, sf_error *error);
bool sf_backlog_push(sf_backlog *backlog, const sf_block *block);
void sf_backlog_recycle(sf_backlog *backlog, const sf_block *block);

/* How many of the blocks start before `record`. */
size_t sf_backlog_rank(const sf_backlog *backlog, uint64_t record);

/* Of the blocks that start at `record` or later. */
uint64_t sf_backlog_bytes_from(const sf_backlog *backlog, uint64_t record);

/* Recycles the blocks that lie wholly before `record`. */
void sf_backlog_trim(sf_backlog *backlog, uint64_t record);

void sf_backlog_free_spare(sf_backlog *backlog);
void sf_backlog_free(sf_backlog *backlog);
