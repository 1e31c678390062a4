#include "gpu/waiter.h"

#include <errno.h>

static void *wait_in_turn(void *argument)
{
    sf_waiter *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->is_running) {
        sf_awaited *first = STAILQ_FIRST(&self->queue);
        if (!first) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&self->queue, link);
        pthread_mutex_unlock(&self->lock);
        first->status = sf_fence_wait(&first->fence);
        sf_fence_remove(&first->fence);
        sf_workers_submit(self->workers, first->then);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

sf_result sf_waiter_start(sf_waiter *self, sf_workers *workers, sf_error *error)
{
    *self = (sf_waiter){.workers = workers,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .is_running = true};
    STAILQ_INIT(&self->queue);
    if ((errno = sf_thread_start(&self->thread, wait_in_turn, self)) == 0)
        return SF_OK;
    self->is_running = false;
    return sf_fail_errno(error, "cannot start a thread");
}

void sf_waiter_add(sf_waiter *self, sf_awaited *awaited)
{
    sf_fence_place(&awaited->fence); /* if that fails, so will the wait */
    pthread_mutex_lock(&self->lock);
    STAILQ_INSERT_TAIL(&self->queue, awaited, link);
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void sf_waiter_stop(sf_waiter *self)
{
    if (!self->is_running)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_running = false;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
}
