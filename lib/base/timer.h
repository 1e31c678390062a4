/* A timerfd: a descriptor that is readable from a set time on. A task watches one to wait for a
 * deadline, for another thread's sf_timer_fire, or for whichever comes first. */
#pragma once

#include <sys/timerfd.h>

#include "base/clock.h"

/* -1 with errno on failure. */
static inline int sf_timer_open(void)
{
    return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
}

/* Replaces the previous deadline, even if that has passed. SF_NEVER disarms the timer. */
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
