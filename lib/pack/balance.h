/* The selector that deals a whole step's rows to its ranks, in the plan's counts and at nearly
 * equal cost. Every rank computes the same deal, so none has to communicate.
 *
 * It is Graham's longest-processing-time rule under a limit on each rank's count. Small steps,
 * where that can be far off, then swap rows with the dearest rank for as long as that helps. */
#pragma once

#include "pack/history.h"
#include "plan/plan.h"

/* A row costs its length, at most `longest`, to the `power`. */
typedef struct {
    const sf_history *history; /* whose length it is, or NULL for that of: */
    uint32_t field;
    bool is_sequence; /* of that history, in: */
    uint8_t split;
    uint32_t longest;
    double power;
} sf_cost;

/* The plan selects whole steps, and the rows are records by now. */
sf_result sf_columns_add_balance(sf_columns *columns, const sf_plan *plan, sf_cost cost,
                                 sf_error *error);
