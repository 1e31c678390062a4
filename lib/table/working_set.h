/* A working set: the rows of a pass's keys, copied out to a trainer and back. Copying out adds no
 * row, since an initial row is a pure function of its key, so a table changes only at the commit.
 * Each of these operations needs exclusive use of the table. */
#pragma once

#include "keys/keys.h"
#include "proto/shm_layout.h"
#include "table/table.h"

/* The context of the phases below. It owns nothing. */
typedef struct {
    sf_row_table *table;
    const sf_row_table_spec *spec;
    const sf_keys *keys;
    sf_shm_view *shm;
    bool frozen; /* a key with no row gets zeros */

    /* For a commit: the trained rows. A key takes its row from copy `key mod copy_count`. */
    const float *const *copies;
    size_t copy_count;
    sf_commit commit; /* but for its number */

    _Atomic uint64_t new_rows; /* counted by a begin */
} sf_working_set_op;

/* These two allocate `shm`. */
extern const sf_phase sf_copy_keys_phases[]; /* keys and counts; `table` is NULL */
extern const sf_phase sf_begin_phases[];     /* keys, counts, rows, and one more row of zeros */

extern const sf_phase sf_admit_phases[]; /* adds a row for each key that reaches min_count */
extern const sf_phase sf_commit_phases[];
