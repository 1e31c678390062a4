/* Operations on every row of a table. Each needs exclusive use of the table, and no two slices
 * share a row, so none takes a lock. */
#pragma once

#include "proto/shm_layout.h"
#include "runtime/phases.h"
#include "table/table.h"

/* The context of the phases below. It owns nothing. */
typedef struct {
    sf_row_table **table; /* a clear replaces the table */
    const sf_row_table_spec *spec;
    sf_shm_view *shm;
    float amount;
    const sf_row_table *other;
} sf_sweep_op;

extern const sf_phase sf_catch_up_phases[]; /* applies pending decay; `amount` is the rate */
extern const sf_phase sf_shrink_phases[];   /* by `amount` */
extern const sf_phase sf_clear_phases[];
extern const sf_phase sf_list_phases[];         /* allocates `shm`: keys and rows, by position */
extern const sf_phase sf_add_table_phases[];    /* adds the rows of `other` */
extern const sf_phase sf_add_to_dense_phases[]; /* adds each row to row `key` of `shm` */
