/* Which source each position of a mixture draws from: a pattern that repeats, in which each source
 * has as many places as its weight. It is a stored format.
 *
 * The places are given by Tijdeman's rule for the chairman assignment problem: of the sources that
 * are owed a record, the one that would soonest be too far behind. So after any number of
 * positions, each source is less than one record from its share. */
#pragma once

#include "base/core.h"

#define SF_MAX_MIX_SOURCES 64
#define SF_MAX_MIX_PERIOD (1 << 20)

typedef struct {
    size_t count;
    uint32_t weights[SF_MAX_MIX_SOURCES]; /* whole numbers that add up to the period */
    uint32_t period;
    uint8_t *sources; /* by place */
    uint32_t *places; /* each source's, rising; end to end */
} sf_mix_pattern;

/* Finds the shortest period in which the positive `weights` are whole, or else rounds them to the
 * longest. One that is then 0 has no place. False if memory ran out; free it either way. */
bool sf_mix_pattern_make(sf_mix_pattern *pattern, const double *weights, size_t count);
void sf_mix_pattern_free(sf_mix_pattern *pattern);

/* How many of the positions before `position` are the source's. */
__uint128_t sf_mix_pattern_count(const sf_mix_pattern *pattern, size_t source,
                                 __uint128_t position);
