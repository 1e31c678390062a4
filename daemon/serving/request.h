/* Records that are trees, laid out for a call: their own columns, and the events of their
 * histories. */
#pragma once

#include "daemon/serving/plan.h"

typedef struct {
    sf_bytes frame;          /* the events of all records, end to end */
    SF_VEC(uint32_t) counts; /* by record */
} request_events;

/* All zeros is empty. */
typedef struct {
    sf_bytes frame;
    request_events events[MAX_HISTORIES]; /* by the plan's histories */
} serving_request;

/* `records` is a list of objects. Free the request even on failure. */
sf_result serving_request_write(serving_request *self, record_source *source, record_node records,
                                const serving_plan *plan, sf_error *error);
void serving_request_free(serving_request *self);

/* Gives the history's arrays a list for each record, as a reader has them. `block` has the events,
 * or is NULL if there are none. */
sf_result request_events_gather(const request_events *events, const served_history *history,
                                const sf_block *block, sf_array *arrays, sf_error *error);
