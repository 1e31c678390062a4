/* The units of dates, times and durations. */
#pragma once

#include "base/core.h"

typedef enum {
    SF_NO_UNIT,
    SF_DAYS,
    SF_SECONDS,
    SF_MILLISECONDS,
    SF_MICROSECONDS,
    SF_NANOSECONDS,
} sf_time_unit;

/* By unit, and NULL-ended. */
extern const char *const sf_time_unit_names[];

/* Rounds down. False if the result does not fit. */
bool sf_time_convert(int64_t count, sf_time_unit from, sf_time_unit to, int64_t *out);
