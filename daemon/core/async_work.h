/* The one way between the loop and the workers: `work` runs on a worker, then `done` on the loop.
 */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "runtime/workers.h"

typedef struct errand errand;
typedef void errand_step(errand *self);

typedef struct {
    sf_workers *workers;
    uv_async_t bell;
    void (*after)(void *context); /* follows each round of `done`s */
    void *context;
    pthread_mutex_t lock;
    errand *arrived;
} mailbox;

/* Lives inside its owner. It may be used again, or freed, from its `done`. */
struct errand {
    sf_task task;
    mailbox *home;
    errand_step *work, *done;
    errand *next;
};

/* Returns a libuv status. */
int mailbox_open(mailbox *self, uv_loop_t *loop, sf_workers *workers, void (*after)(void *),
                 void *context);

/* From any thread, while it is surely open: has `after` run, with no errand. */
void mailbox_ring(void *self);

/* No errand may be out. Closing twice is harmless. */
void mailbox_close(mailbox *self);

/* The task to hand to a part of lib/ that will submit it when it has finished. `work` may be NULL.
 */
sf_task *errand_prepare(errand *self, mailbox *home, errand_step *work, errand_step *done);

void errand_run(errand *self, mailbox *home, errand_step *work, errand_step *done);
