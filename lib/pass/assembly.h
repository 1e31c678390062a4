/* Puts parsed chunks back in file order, whichever thread finished first, and gives them to the
 * sink. The caller has the sink's lock. */
#pragma once

#include "pass/sink.h"

/* What became of one chunk. */
typedef struct sf_piece {
    uint64_t number;       /* within its file */
    const sf_block *block; /* NULL if it had no records */
    sf_tally tally;
    struct sf_piece *next;
} sf_piece;

typedef struct {
    uint64_t settled; /* pieces 0 to settled - 1 are in the ledger, */
    uint64_t struck;  /* but for these first ones, which came from a failed attempt */
    sf_piece *early;  /* those that wait for an earlier one, in order */
    SF_VEC(const sf_block *) blocks; /* settled, and not yet with the sink */
    bool complete;
} sf_part;

typedef struct {
    sf_sink *sink;
    sf_part *parts; /* by file */
    uint64_t bytes; /* of the blocks that are here */
} sf_assembly;

/* Takes over the piece's block and tally, even when it fails. False if memory ran out. */
bool sf_assembly_add(sf_assembly *assembly, size_t file, sf_piece *piece);

/* Drops the file's first `pieces`, whether they have come yet or not. */
void sf_assembly_strike(sf_assembly *assembly, size_t file, uint64_t pieces);

/* Gives the sink all that is due from the files before `stop`. False if memory ran out. */
bool sf_assembly_deliver(sf_assembly *assembly, size_t stop);

void sf_assembly_free(sf_assembly *assembly);
