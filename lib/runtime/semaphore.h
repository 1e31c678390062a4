/* A counting semaphore that is fair among owners: a free permit goes to the one that holds fewest.
 * Permits cannot be taken back, so once none has changed hands for SF_QUOTA_PATIENCE_NS, an owner
 * that has none gets one above the limit. Nothing blocks. Thread-safe. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "runtime/workers.h"

#define SF_QUOTA_PATIENCE_NS (2 * SF_SECOND)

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
    int alarm;         /* -1 unless `on_alarm` is watching it, for an owner that has none */
    sf_task on_alarm;
} sf_quota;

/* If it is to have several owners, it must outlive the workers. */
void sf_quota_init(sf_quota *quota, sf_workers *workers, uint64_t limit);

/* True if it is granted at once. If not, `answered` is submitted when it is. */
bool sf_quota_take(sf_quota *quota, sf_permit *permit);

/* If it still waits, `answered` is submitted now, and it is not granted. */
void sf_quota_withdraw(sf_quota *quota, sf_permit *permit);

void sf_quota_give_back(sf_quota *quota, sf_permit *permit);
void sf_quota_resize(sf_quota *quota, uint64_t limit);
bool sf_quota_is_held_by(sf_quota *quota, uint64_t owner);
