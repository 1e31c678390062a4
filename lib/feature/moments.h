/* The mean and deviation of floats, whatever the order in which they come. A float is an integer
 * times a power of two, so the sums for each exponent are exact (a superaccumulator), and only
 * their total is rounded. All zeros has seen nothing. */
#pragma once

#include "base/core.h"

typedef struct {
    struct {
        __int128_t sum;
        __uint128_t squares;
    } by_exponent[256];
    uint64_t count;
    float least, most;
} sf_moments;

/* Takes every `stride`th value, and passes over NaN. */
void sf_moments_add(sf_moments *moments, const float *values, size_t count, size_t stride);

/* The mean, and the population deviation. That of a constant is given as 1, to divide by. */
void sf_moments_get(const sf_moments *moments, double out[2]);
