/* The cursor over a stream. It takes a plan's steps, but its order is shuffled only within windows:
 * runs of a fixed number of records, each with a permutation of its own. The order is a stored
 * format, and owes nothing to timing, threads, the batch size or the world. */
#pragma once

#include "plan/plan.h"
#include "stream/stream.h"

#define SF_MAX_WINDOW (1ULL << 32)

/* The plan's `stop` may be SF_UNKNOWN. Padding repeats the last step's records, since the first
 * ones have gone. `pool` is as for sf_consumer_open. */
sf_result sf_window_cursor(const sf_plan *plan, uint64_t window, sf_stream *stream, sf_pool *pool,
                           sf_cursor **cursor, sf_error *error);
