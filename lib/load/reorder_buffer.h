/* The reorder buffer: it puts parsed chunks back in file order, whichever thread finished first,
 * and gives their blocks to the sink. The caller has the sink's lock. */
#pragma once

#include <sys/queue.h>

#include "load/sink.h"

/* A mapped block must not be touched under the lock, so its size goes with it. */
typedef struct {
    const sf_block *at; /* NULL if there were no records */
    uint32_t bytes;
} sf_sized_block;

/* What became of one chunk or, if that filled several blocks, of a part of it. A chunk's results
 * are added in order. */
typedef struct sf_chunk_result {
    uint64_t number; /* the chunk's, within its file */
    bool has_more;   /* the chunk has another result to come */
    sf_sized_block block;
    sf_parse_stats stats;
    SLIST_ENTRY(sf_chunk_result) link;
} sf_chunk_result;

typedef struct {
    uint64_t committed; /* chunks 0 to committed - 1 are in the load's statistics, */
    uint64_t discarded; /* but for these first ones, which came from a failed attempt */
    SLIST_HEAD(, sf_chunk_result) early; /* results that wait for an earlier one, sorted */
    SF_VEC(sf_sized_block) blocks;       /* committed, and not yet with the sink */
    bool complete, is_skipped;
} sf_file_queue;

typedef struct {
    sf_sink *sink;
    sf_file_queue *queues; /* by file */
    uint64_t bytes;        /* of the blocks that are here */
} sf_reorder_buffer;

/* Takes over the result's block and statistics, even on failure. */
sf_result sf_reorder_buffer_add(sf_reorder_buffer *reorder, size_t file, sf_chunk_result *result,
                                sf_error *error);

/* Drops the file's first `chunks`, whether they have come yet or not. */
void sf_reorder_buffer_discard(sf_reorder_buffer *reorder, size_t file, uint64_t chunks);

/* Gives the sink all that is due from the files before `stop`. False if memory ran out. */
bool sf_reorder_buffer_deliver(sf_reorder_buffer *reorder, size_t stop);

void sf_reorder_buffer_free(sf_reorder_buffer *reorder);
