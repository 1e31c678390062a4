/* Reads one window's slices into blocks, on all lanes. It finds the *pieces*, each a slice's part
 * of a page, and their sizes; takes memory for all at once; and then reads them, checking each
 * range before any of it is kept. Pieces in a row that have one layout make one block. */
#pragma once

#include "disk/rows.h"
#include "memory/region.h"
#include "plan/slice_order.h"

typedef struct sf_window_read sf_window_read;

/* Set the members down to `allocate`, and leave the rest zero. */
struct sf_window_read {
    sf_disk_rows rows;
    sf_window_plan plan;
    const sf_block *layout; /* that has the largest ids to put in each block's header */
    bool is_numbered;       /* see sf_selection */
    sf_pool *pool;
    size_t lanes;
    sf_result (*allocate)(sf_window_read *read, size_t bytes, char **memory, sf_error *error);

    sf_blocks blocks; /* the result, for the caller to free */

    sf_tracker tracker;
    SF_VEC(struct sf_piece) pieces;
    SF_VEC(struct sf_piece_run) runs;
    SF_VEC(const sf_block *) made;
    struct sf_read_lane *scratch;
};

/* Their context is the read. Finish it once they have ended, in whatever way. */
extern const sf_phase sf_window_read_phases[];
void sf_window_read_finish(sf_window_read *read);
