/* The cursor over a block store, whose length may be unknown. It takes a plan's steps, but shuffles
 * only within windows: ranges of a fixed number of records, each with a permutation of its own. The
 * order is a stored format, and does not depend on timing, threads, the batch size or the world. */
#pragma once

#include "block/store.h"
#include "plan/plan.h"

#define SF_MAX_WINDOW (1ULL << 32)

/* Takes over `store`, even on failure. The plan's `stop` may be SF_UNKNOWN. Padding repeats the
 * last step's records, since the store may have forgotten the first ones. */
sf_result sf_window_cursor_new(const sf_plan *plan, uint64_t window, sf_block_store *store,
                               sf_cursor **cursor, sf_error *error);
