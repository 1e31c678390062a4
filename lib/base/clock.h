#pragma once

#include <time.h>

#include "base/core.h"

#define SF_NEVER UINT64_MAX

static inline uint64_t sf_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline double sf_seconds_since(uint64_t start_ns)
{
    return (double)(sf_now_ns() - start_ns) / 1e9;
}

/* A negative timeout never comes, nor does one of a century. */
static inline uint64_t sf_deadline(int64_t timeout_ms)
{
    return (uint64_t)timeout_ms >> 42 ? SF_NEVER : sf_now_ns() + (uint64_t)timeout_ms * 1000000;
}
