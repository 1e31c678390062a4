/* From the options that a client opens a reader with, to its cursor, columns and device. */
#pragma once

#include "readers.h"

/* Whatever the result, the reader has what must be freed. */
sf_result choices_make(reader *self, const Sfp__Open *request, sf_error *error);

/* The pass's, and whatever else decides what a position means. */
uint64_t choices_fingerprint(const reader *self);
