/* SHIM: this whole file. */
#pragma once

#include "plan/window_cursor.h"
#include "stream/stream.h"

static inline sf_result sf_window_cursor(const sf_plan *plan, uint64_t window, sf_stream *stream,
                                         sf_pool *pool, sf_cursor **cursor, sf_error *error)
{
    sf_block_store *store;
    SF_TRY(sf_stream_open_store(stream, pool, plan->rank, plan->world, &store, error));
    return sf_window_cursor_new(plan, window, store, cursor, error);
}
