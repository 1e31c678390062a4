/* The one way between the loop and the workers: `work` runs on a worker, then `done` on the loop.
 */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "runtime/workers.h"

typedef struct async_work async_work;
typedef void async_work_step(async_work *self);

typedef struct {
    sf_workers *workers;
    uv_async_t wakeup;
    void (*after)(void *context); /* follows each round of `done`s */
    void *context;
    pthread_mutex_t lock;
    async_work *arrived;
} completion_queue;

/* Lives inside its owner. It may be used again, or freed, from its `done`. */
struct async_work {
    sf_task task;
    completion_queue *home;
    async_work_step *work, *done;
    async_work *next;
};

/* Returns a libuv status. */
int completion_queue_open(completion_queue *self, uv_loop_t *loop, sf_workers *workers,
                          void (*after)(void *), void *context);

/* From any thread, while it is surely open: has `after` run, with no errand. */
void completion_queue_wake(void *self);

/* No errand may be out. Closing twice is harmless. */
void completion_queue_close(completion_queue *self);

/* The task to hand to a part of lib/ that will submit it when it has finished. `work` may be NULL.
 */
sf_task *async_work_prepare(async_work *self, completion_queue *home, async_work_step *work,
                            async_work_step *done);

void async_work_run(async_work *self, completion_queue *home, async_work_step *work,
                    async_work_step *done);
