/* Puts parsed chunks back in file order, whichever thread finished first. The caller locks. */
#pragma once

#include "pass/pass.h"

/* What became of one chunk. */
typedef struct sf_piece {
    uint64_t number;       /* within its file */
    const sf_block *block; /* NULL if it had no records */
    sf_tally tally;
    struct sf_piece *next;
} sf_piece;

/* One for each file. All zeros is an empty one. */
typedef struct {
    uint64_t settled; /* pieces 0 to settled - 1 are in `blocks` and in the file's tally */
    sf_piece *early;  /* those that wait for an earlier one, in order */
    SF_VEC(const sf_block *) blocks;
} sf_assembly;

/* Takes over the piece's tally, even when it fails. */
sf_result sf_assembly_add(sf_assembly *file, sf_piece *piece, sf_tally *tally, sf_error *error);
void sf_assembly_free(sf_assembly *file);

/* Makes the pass's blocks from those of all its files. No records at all is an error. */
sf_result sf_assembly_finish(const sf_assembly *files, sf_pass *pass, sf_error *error);

/* Words the failure of a load that has more bad lines than `allowed`, from the first of them. */
void sf_assembly_blame(const sf_pass *pass, uint64_t allowed, sf_error *error);
