/* A tray is shared memory in which rows cross between a client and the daemon. Both sides work out
 * where each array lies from the counts in the message. */
#pragma once

#include "base/error.h"

#define SF_MAX_SHM_BUFFERS 64 /* of one connection */
#define SF_MAX_ROW_FLOATS 65536

typedef struct {
    uint64_t keys;
    uint64_t numbers; /* int64: positions, counts or offsets */
    uint64_t weights;
    uint64_t rows, width;
} sf_shm_counts;

/* In bytes from the start, where the keys are. */
typedef struct {
    uint64_t numbers, weights, rows, end;
} sf_shm_layout;

static inline sf_shm_layout sf_shm_lay_out(sf_shm_counts counts)
{
    sf_shm_layout at = {sf_round_up(counts.keys * sizeof(uint64_t), SF_CACHE_LINE)};
    at.weights = sf_round_up(at.numbers + counts.numbers * sizeof(int64_t), SF_CACHE_LINE);
    at.rows = sf_round_up(at.weights + counts.weights * sizeof(float), SF_CACHE_LINE);
    at.end = at.rows + counts.rows * counts.width * sizeof(float);
    return at;
}

/* Of a tray that is made for them. */
static inline size_t sf_shm_bytes(sf_shm_counts counts)
{
    return sf_round_up(sf_shm_lay_out(counts).end + 1, 64 * SF_KIB);
}

/* Within these limits no size overflows. */
static inline sf_result sf_shm_check(sf_shm_counts counts, sf_error *error)
{
    if ((counts.keys | counts.numbers | counts.weights | counts.rows) <= INT32_MAX &&
        counts.width <= SF_MAX_ROW_FLOATS)
        return SF_OK;
    return sf_fail(error, SF_LIMIT, "one call takes at most %d keys, and rows of %d floats",
                   INT32_MAX, SF_MAX_ROW_FLOATS);
}
