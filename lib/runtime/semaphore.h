/* An asynchronous counting semaphore that is fair among owners: a free permit goes to the owner
 * that holds fewest. Permits cannot be revoked, so to prevent starvation an owner with none gets an
 * extra permit, above the limit, once none has been granted for SF_SEMAPHORE_MAX_WAIT_NS.
 * Thread-safe; no call blocks. Its lock is taken before the workers' lock. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "runtime/workers.h"

#define SF_SEMAPHORE_MAX_WAIT_NS (2 * SF_SECOND)

/* A request for a permit, and then the permit. */
typedef struct sf_permit {
    uint64_t owner;
    sf_task *answered;
    bool is_granted, is_extra;
    TAILQ_ENTRY(sf_permit) link;
} sf_permit;

typedef struct {
    pthread_mutex_t lock;
    sf_workers *workers;
    uint64_t limit, taken; /* extra permits do not count */
    TAILQ_HEAD(, sf_permit) waiting, granted;
    uint64_t granted_ns; /* when a permit within the limit was last granted */
    int timer;           /* open, and watched by `on_timer`, only while an owner with none waits */
    sf_task on_timer;
} sf_semaphore;

/* A semaphore with several owners must outlive the workers, which may still run `on_timer`. */
void sf_semaphore_init(sf_semaphore *semaphore, sf_workers *workers, uint64_t limit);

/* True if the permit is granted at once. Otherwise its `answered` is submitted on the grant. */
bool sf_semaphore_acquire(sf_semaphore *semaphore, sf_permit *permit);

/* If the permit is still waiting, withdraws it and submits its `answered`, with no grant. */
void sf_semaphore_cancel(sf_semaphore *semaphore, sf_permit *permit);

void sf_semaphore_release(sf_semaphore *semaphore, sf_permit *permit);
void sf_semaphore_resize(sf_semaphore *semaphore, uint64_t limit);
bool sf_semaphore_is_held_by(sf_semaphore *semaphore, uint64_t owner);
