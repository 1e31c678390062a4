/* From the options that a client opens a reader with, to its cursor, columns and device. */
#pragma once

#include "daemon/reader/reader.h"

/* Whatever the result, the reader has what must be freed. */
sf_result choices_make(reader *self, const Sfp__Open *request, sf_error *error);

/* The pass's, and whatever else decides what a position means. */
uint64_t choices_fingerprint(const reader *self);

/* In an epoch, over all ranks and hosts. */
uint64_t choices_records(const reader *self);

/* The plan that a request asks for, unchecked. A `usual_size` of 0 is the dataset's batch_size. */
sf_result choices_plan(const pass *source, const Sfp__Open *request, uint64_t positions,
                       uint64_t usual_size, sf_plan *plan, sf_error *error);
