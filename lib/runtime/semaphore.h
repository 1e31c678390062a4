/* A counting semaphore that is fair among owners: a free permit goes to the one that holds fewest.
 * Permits cannot be taken back, so once none has changed hands for SF_SEMAPHORE_MAX_WAIT_NS, an
 * owner that has none gets one above the limit. Nothing blocks. Thread-safe. */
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
    uint64_t limit, taken; /* without the extra ones */
    TAILQ_HEAD(, sf_permit) waiting, granted;
    uint64_t moved_ns; /* when a permit last changed hands */
    int timer;         /* -1 unless `on_timer` is watching it, for an owner that has none */
    sf_task on_timer;
} sf_semaphore;

/* If it is to have several owners, it must outlive the workers. */
void sf_semaphore_init(sf_semaphore *semaphore, sf_workers *workers, uint64_t limit);

/* True if it is granted at once. If not, `answered` is submitted when it is. */
bool sf_semaphore_acquire(sf_semaphore *semaphore, sf_permit *permit);

/* If it still waits, `answered` is submitted now, and it is not granted. */
void sf_semaphore_cancel(sf_semaphore *semaphore, sf_permit *permit);

void sf_semaphore_release(sf_semaphore *semaphore, sf_permit *permit);
void sf_semaphore_resize(sf_semaphore *semaphore, uint64_t limit);
bool sf_semaphore_is_held_by(sf_semaphore *semaphore, uint64_t owner);
