/* A thread that sleeps on fences, in the order in which they come, and submits a task after each.
 * No worker then waits for a GPU, and a fault, after which no host function would run, is reported.
 */
#pragma once

#include "buffer/fence.h"
#include "runtime/workers.h"

typedef struct sf_awaited {
    sf_fence fence;
    sf_task *then;
    int status; /* the driver's, for that task */
    STAILQ_ENTRY(sf_awaited) link;
} sf_awaited;

/* All zeros is one that has not started. */
typedef struct {
    sf_workers *workers;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, sf_awaited) queue;
    bool is_running;
} sf_waiter;

sf_result sf_waiter_start(sf_waiter *waiter, sf_workers *workers, sf_error *error);

/* Places the fence now. It is the waiter's until its task is submitted. */
void sf_waiter_add(sf_waiter *waiter, sf_awaited *awaited);

/* Nothing may be queued. */
void sf_waiter_stop(sf_waiter *waiter);
