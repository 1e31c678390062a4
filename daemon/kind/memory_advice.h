/* What to tell a user whose load did not fit in memory_limit. */
#pragma once

#include "daemon/pass/pass.h"

/* The most that a step after the load takes, for each byte of records. */
typedef struct {
    const char *purpose; /* "the graph" */
    unsigned growth;
} step_cost;

/* Adds how far the load got, about what it would need, and which settings avoid that. `cost` is of
 * the kind's own step, or NULL. */
void memory_advice_append(const pass *failed, const sf_load_stats *stats, const step_cost *cost,
                          sf_error *error);
