/* A descriptor that is readable from a set time on. It is how a task waits for a deadline, for
 * another thread, or for whichever comes first. */
#pragma once

#include <sys/timerfd.h>

#include "base/clock.h"

/* -1 with errno on failure. */
static inline int sf_timer_open(void)
{
    return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
}

/* Replaces the time that was set before, even one that has come. It may be SF_NEVER. */
static inline void sf_timer_set(int timer, uint64_t deadline)
{
    struct itimerspec when = {0};
    if (deadline != SF_NEVER)
        when.it_value =
            (struct timespec){(time_t)(deadline / SF_SECOND), (long)(deadline % SF_SECOND)};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static inline void sf_timer_fire(int timer)
{
    sf_timer_set(timer, 1);
}
