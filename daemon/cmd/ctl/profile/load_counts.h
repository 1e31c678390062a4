/* A record does not say which of its values a default filled, or what max_length cut. A load counts
 * both, but over all its lines. This gives each part its share where the counts allow only one. */
#pragma once

#include "daemon/cmd/ctl/profile/part.h"

/* The parts have been read. They are of one pass, and share no record. */
sf_result share_load_counts(part *parts, size_t count, sf_error *error);

/* The load's "filled" or "cut" for the column's slot. */
uint64_t load_count(const part *self, const column_profile *column, const char *key);
