/* Monotonic time in nanoseconds: deadlines and a stopwatch. */
#pragma once

#include <time.h>

#include "base/core.h"

#define SF_NEVER UINT64_MAX
#define SF_MILLISECOND UINT64_C(1000000)
#define SF_SECOND (1000 * SF_MILLISECOND)

static inline uint64_t sf_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SF_SECOND + (uint64_t)now.tv_nsec;
}

static inline double sf_seconds_since(uint64_t start_ns)
{
    return (double)(sf_now_ns() - start_ns) / 1e9;
}

/* SF_NEVER for a negative timeout, or one of over a century. */
static inline uint64_t sf_deadline(int64_t timeout_ms)
{
    return (uint64_t)timeout_ms >> 42 ? SF_NEVER
                                      : sf_now_ns() + (uint64_t)timeout_ms * SF_MILLISECOND;
}

/* Adds up the time spent in each of a few states. State 0 is not timed, and all zeros is a
 * stopwatch in that state. */
typedef struct {
    uint64_t ns[4];
    uint64_t since;
    unsigned state;
} sf_stopwatch;

static inline uint64_t sf_stopwatch_read(const sf_stopwatch *watch, unsigned state)
{
    return watch->ns[state] + (state && state == watch->state ? sf_now_ns() - watch->since : 0);
}

static inline void sf_stopwatch_switch(sf_stopwatch *watch, unsigned state)
{
    if (state == watch->state)
        return;
    watch->ns[watch->state] = sf_stopwatch_read(watch, watch->state);
    watch->since = sf_now_ns();
    watch->state = state;
}
