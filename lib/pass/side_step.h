/* The step that makes a side table of a pass's records, with an index for each slot that a join
 * takes as its key. */
#pragma once

#include "feature/side_table.h"
#include "pass/scratch.h"

typedef struct {
    uint32_t slot;  /* as the config names it */
    uint32_t value; /* the slot that has its value before any vocabulary */
} sf_side_key;

typedef struct {
    sf_pass_step step;
    const sf_side_key *keys;
    size_t key_count;
    const sf_arrays *miss; /* one row */

    /* The results. */
    sf_tracker tracker;
    sf_arrays table;
    sf_side_index *indexes; /* by key */

    sf_pass_data *data;
} sf_side_step;

/* All are borrowed. The step must not be moved once it has begun. */
sf_side_step sf_side_step_of(const sf_side_key *keys, size_t key_count, const sf_arrays *miss);
void sf_side_step_free(sf_side_step *step);

uint64_t sf_side_step_bytes(const sf_side_step *step);
