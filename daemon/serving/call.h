/* One call's way from input to a batch: parse, apply the fit, pack. Its memory is kept from call to
 * call, so that a small one allocates only its batch. One thread at a time uses it. */
#pragma once

#include "daemon/serving/request.h"

typedef struct serving_call serving_call;

/* Borrows the plan. */
sf_result serving_call_new(const serving_plan *plan, serving_call **out, sf_error *error);
void serving_call_free(serving_call *self);

/* `events` is as in a serving_request, or NULL. After a failure the call can only be freed. */
sf_result serving_call_run(serving_call *self, input_kind kind, const char *input, size_t bytes,
                           const request_events *events, const sf_batch **batch, sf_error *error);
