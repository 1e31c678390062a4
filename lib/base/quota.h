/* A number of permits, handed out first come first served. Nothing blocks. Thread-safe. */
#pragma once

#include <pthread.h>

#include "base/workers.h"

typedef struct sf_claim {
    sf_task task;
    bool granted;
    struct sf_claim *next;
} sf_claim;

/* Start it as {PTHREAD_MUTEX_INITIALIZER, workers, limit}. */
typedef struct {
    pthread_mutex_t lock;
    sf_workers *workers;
    uint64_t limit, taken;
    sf_claim *waiting;
} sf_quota;

/* True if a permit was free. If not, the claim's task is submitted once it is granted one. */
bool sf_quota_take(sf_quota *quota, sf_claim *claim);

/* If the claim still waits, its task is submitted now, with `granted` false. */
void sf_quota_withdraw(sf_quota *quota, sf_claim *claim);

void sf_quota_give_back(sf_quota *quota);
void sf_quota_resize(sf_quota *quota, uint64_t limit);
