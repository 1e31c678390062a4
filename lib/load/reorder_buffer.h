/* The reorder buffer: it puts parsed chunks back in file order, whichever thread finished first,
 * and gives their blocks to the sink. The caller has the sink's lock. */
#pragma once

#include "load/sink.h"

/* A mapped block must not be touched under the lock, so its size goes with it. */
typedef struct {
    const sf_block *at; /* NULL if there were no records */
    uint32_t bytes;
} sf_sized_block;

/* What became of one chunk or, if that filled several blocks, of a part of it. A chunk's pieces
 * are added in their order. */
typedef struct sf_chunk_result {
    uint64_t number; /* the chunk's, within its file */
    bool has_sequel;
    sf_sized_block block;
    sf_parse_stats stats;
    struct sf_chunk_result *next;
} sf_chunk_result;

typedef struct {
    uint64_t settled;              /* chunks 0 to settled - 1 are in the ledger, */
    uint64_t discarded;            /* but for these first ones, which came from a failed attempt */
    sf_chunk_result *early;        /* those that wait for an earlier one, in order */
    SF_VEC(sf_sized_block) blocks; /* settled, and not yet with the sink */
    bool complete;
} sf_file_queue;

typedef struct {
    sf_sink *sink;
    sf_file_queue *parts; /* by file */
    uint64_t bytes;       /* of the blocks that are here */
} sf_reorder_buffer;

/* Takes over the piece's block and tally, even when it fails. */
sf_result sf_reorder_buffer_add(sf_reorder_buffer *reorder, size_t file, sf_chunk_result *parsed,
                                sf_error *error);

/* Drops the file's first `chunks`, whether they have come yet or not. */
void sf_reorder_buffer_discard(sf_reorder_buffer *reorder, size_t file, uint64_t chunks);

/* Gives the sink all that is due from the files before `stop`. False if memory ran out. */
bool sf_reorder_buffer_deliver(sf_reorder_buffer *reorder, size_t stop);

void sf_reorder_buffer_free(sf_reorder_buffer *reorder);
