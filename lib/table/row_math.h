/* The arithmetic on a row's values that lookups, sweeps and imports share. */
#pragma once

#include "table/table.h"

static inline void sf_add_floats(float *restrict to, const float *restrict from, float factor,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

/* Soft thresholding: moves each value toward 0 by at most `amount`. */
static inline void sf_shrink(float *values, size_t count, float amount)
{
    for (size_t i = 0; i < count; i++)
        values[i] -= values[i] > amount ? amount : values[i] < -amount ? -amount : values[i];
}

/* L1 and L2 weight decay. As in Paddle, the steps that a row has missed give one linear factor, and
 * not a power. */
static inline void sf_decay(const sf_row_table_spec *spec, float *values, float rate_times_steps)
{
    if (spec->l1 > 0)
        sf_shrink(values, spec->width, rate_times_steps * spec->l1);
    float factor = 1 / (1 + rate_times_steps * spec->l2);
    for (size_t i = 0; spec->l2 > 0 && i < spec->width; i++)
        values[i] *= factor;
}
