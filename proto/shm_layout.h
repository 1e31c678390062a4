/* The layout of a shared buffer: the memory in which a call's arrays cross between a client and the
 * daemon (control.proto's `tray`). Both sides compute the offsets from the message's counts. */
#pragma once

#include "base/error.h"

#define SF_MAX_SHM_BUFFERS 64 /* per connection */
#define SF_MAX_ROW_FLOATS 65536

typedef struct {
    uint64_t keys;
    uint64_t numbers; /* int64: positions, counts or offsets */
    uint64_t weights;
    uint64_t rows, width;
} sf_shm_counts;

/* Byte offsets. The keys are at 0. */
typedef struct {
    uint64_t numbers, weights, rows, end;
} sf_shm_layout;

static inline sf_shm_layout sf_shm_lay_out(sf_shm_counts counts)
{
    sf_shm_layout at = {.numbers = sf_round_up(counts.keys * sizeof(uint64_t), SF_CACHE_LINE)};
    at.weights = sf_round_up(at.numbers + counts.numbers * sizeof(int64_t), SF_CACHE_LINE);
    at.rows = sf_round_up(at.weights + counts.weights * sizeof(float), SF_CACHE_LINE);
    at.end = at.rows + counts.rows * counts.width * sizeof(float);
    return at;
}

/* The size of a buffer that is allocated for these counts. */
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

/* A buffer as an operation sees it. The client may write to the memory at any time, so a value that
 * is read there is checked where it is used. */
typedef struct sf_shm_view {
    char *memory;
    sf_shm_counts counts;

    /* Replaces the memory with enough for `counts`. The old contents are lost. */
    sf_result (*allocate)(struct sf_shm_view *view, sf_error *error);
} sf_shm_view;

typedef struct {
    uint64_t *keys;
    int64_t *numbers;
    float *weights, *rows;
} sf_shm_arrays;

static inline sf_shm_arrays sf_shm_arrays_of(const sf_shm_view *view)
{
    sf_shm_layout at = sf_shm_lay_out(view->counts);
    return (sf_shm_arrays){.keys = (uint64_t *)view->memory,
                           .numbers = (int64_t *)(view->memory + at.numbers),
                           .weights = (float *)(view->memory + at.weights),
                           .rows = (float *)(view->memory + at.rows)};
}
