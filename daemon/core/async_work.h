/* The one way between the loop and the workers, like libuv's uv_work_t: `work` runs on a worker,
 * and then `done` runs on the loop. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "runtime/workers.h"

typedef struct async_work async_work;
typedef void async_work_step(async_work *work);

/* Where finished work waits for the loop. */
typedef struct {
    sf_workers *workers;
    uv_async_t wakeup;
    void (*after)(void *context); /* follows each round of `done`s */
    void *context;
    pthread_mutex_t lock;
    SLIST_HEAD(async_work_list, async_work) finished;
} completion_queue;

/* Lives inside its owner. Its `done` may start it again, or free it. */
struct async_work {
    sf_task task;
    completion_queue *queue;
    async_work_step *work, *done;
    SLIST_ENTRY(async_work) link;
};

/* Returns a libuv status. */
int completion_queue_open(completion_queue *self, uv_loop_t *loop, sf_workers *workers,
                          void (*after)(void *), void *context);
/* Has `after` run, with no work. From any thread, while the queue is surely open. */
void completion_queue_wake(void *self);
/* No work may be under way. Closing twice is harmless. */
void completion_queue_close(completion_queue *self);

/* Returns the task to hand to a part of lib/ that will submit it when it has finished. `work` may
 * be NULL. */
sf_task *async_work_prepare(async_work *self, completion_queue *queue, async_work_step *work,
                            async_work_step *done);
void async_work_run(async_work *self, completion_queue *queue, async_work_step *work,
                    async_work_step *done);
