/* Parks and wakes the lanes of open-ended parallel work, such as a load or the filling of a ring.
 * A lane is a task that repeats while it finds work, and then parks. The scheduler also counts the
 * waits for outside events that could bring more work, so its owner can tell when all is idle.
 * The owner's lock guards it. For a known number of items, see phases.h. */
#pragma once

#include <sys/queue.h>

#include "runtime/workers.h"

/* Embedded in the owner's state for one lane. */
typedef struct sf_lane {
    sf_task task;
    SLIST_ENTRY(sf_lane) link;
} sf_lane;

/* One with no lanes yet is {.workers = workers}. */
typedef struct {
    sf_workers *workers;
    SLIST_HEAD(, sf_lane) parked; /* a stack, so a lane first runs only when all others are busy */
    size_t running;
    size_t waits; /* the owner raises and lowers this */
} sf_scheduler;

/* The lane starts parked. */
static inline void sf_scheduler_add(sf_scheduler *scheduler, sf_lane *lane,
                                    bool (*run)(sf_task *task), sf_priority priority)
{
    lane->task = (sf_task){.run = run, .priority = priority};
    SLIST_INSERT_HEAD(&scheduler->parked, lane, link);
}

/* The lane that would be woken next, or NULL if none is parked. */
static inline sf_lane *sf_scheduler_peek(const sf_scheduler *scheduler)
{
    return SLIST_FIRST(&scheduler->parked);
}

/* Counts that lane as running, and returns its task for the caller to submit after unlocking. */
static inline sf_task *sf_scheduler_unpark(sf_scheduler *scheduler)
{
    sf_lane *lane = sf_scheduler_peek(scheduler);
    SLIST_REMOVE_HEAD(&scheduler->parked, link);
    scheduler->running++;
    return &lane->task;
}

/* Unparks and submits. */
static inline void sf_scheduler_wake(sf_scheduler *scheduler)
{
    sf_workers_submit(scheduler->workers, sf_scheduler_unpark(scheduler));
}

/* By the lane itself, whose task then returns false. Once the lock is released, another thread may
 * be running the lane. */
static inline void sf_scheduler_park(sf_scheduler *scheduler, sf_lane *lane)
{
    SLIST_INSERT_HEAD(&scheduler->parked, lane, link);
    scheduler->running--;
}

static inline bool sf_scheduler_is_idle(const sf_scheduler *scheduler)
{
    return scheduler->running == 0 && scheduler->waits == 0;
}
