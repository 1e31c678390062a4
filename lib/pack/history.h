/* Histories, as selectors: one finds the places of each row's events, and others gather a column's
 * values from those. */
#pragma once

#include "pack/columns.h"
#include "pass/history.h"

typedef enum {
    SF_EARLIER_EVENTS, /* of each record */
    SF_INPUTS,         /* a user's sequence without its last event */
    SF_TARGETS,        /* or without its first */
} sf_event_choice;

/* Makes the array `*runs`, whose rows are pairs of a first place and a count. `split` is as for
 * sf_history_sequence. */
sf_result sf_columns_add_event_runs(sf_columns *columns, const sf_history *history,
                                    sf_event_choice choice, uint8_t split, uint32_t *runs,
                                    sf_error *error);

/* A view copies nothing, and is only for a column of SF_EARLIER_EVENTS that is served as it is. */
sf_result sf_columns_add_event_values(sf_columns *columns, const sf_history_column *column,
                                      uint32_t runs, bool as_view, uint32_t *values,
                                      sf_error *error);
