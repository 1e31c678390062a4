/* A descriptor that is readable from a set time on. It is how a task waits for a deadline, for
 * another thread, or for whichever comes first. */
#pragma once

#include <sys/timerfd.h>

#include "base/clock.h"

/* -1 with errno on failure. */
static inline int sf_alarm_open(void)
{
    return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
}

/* Replaces the time that was set before, even one that has come. It may be SF_NEVER. */
static inline void sf_alarm_set(int alarm, uint64_t deadline)
{
    struct itimerspec when = {0};
    if (deadline != SF_NEVER)
        when.it_value =
            (struct timespec){(time_t)(deadline / SF_SECOND), (long)(deadline % SF_SECOND)};
    timerfd_settime(alarm, TFD_TIMER_ABSTIME, &when, NULL);
}

static inline void sf_alarm_ring(int alarm)
{
    sf_alarm_set(alarm, 1);
}
