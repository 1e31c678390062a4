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
typedef struct sf_piece {
    uint64_t number; /* the chunk's, within its file */
    bool has_sequel;
    sf_sized_block block;
    sf_tally tally;
    struct sf_piece *next;
} sf_piece;

typedef struct {
    uint64_t settled;              /* chunks 0 to settled - 1 are in the ledger, */
    uint64_t struck;               /* but for these first ones, which came from a failed attempt */
    sf_piece *early;               /* those that wait for an earlier one, in order */
    SF_VEC(sf_sized_block) blocks; /* settled, and not yet with the sink */
    bool complete;
} sf_part;

typedef struct {
    sf_sink *sink;
    sf_part *parts; /* by file */
    uint64_t bytes; /* of the blocks that are here */
} sf_assembly;

/* Takes over the piece's block and tally, even when it fails. */
sf_result sf_assembly_add(sf_assembly *assembly, size_t file, sf_piece *piece, sf_error *error);

/* Drops the file's first `chunks`, whether they have come yet or not. */
void sf_assembly_strike(sf_assembly *assembly, size_t file, uint64_t chunks);

/* Gives the sink all that is due from the files before `stop`. False if memory ran out. */
bool sf_assembly_deliver(sf_assembly *assembly, size_t stop);

void sf_assembly_free(sf_assembly *assembly);
