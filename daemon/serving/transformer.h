/* The inside of slotfeed_transform.h, which the Python extension also uses for dicts and Arrow. */
#pragma once

#include "daemon/serving/call.h"

const serving_plan *transformer_plan(const sf_transformer *self);

/* Frames (lib/format/arrow/frame.h) end to end, with the columns of the plan's frame mapping. */
sf_result transform_frames(sf_transformer *self, const char *frames, size_t bytes,
                           const sf_batch **batch, sf_error *error);

sf_result transform_request(sf_transformer *self, const serving_request *request,
                            const sf_batch **batch, sf_error *error);
