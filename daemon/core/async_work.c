#include "daemon/core/async_work.h"

static bool run(sf_task *task)
{
    async_work *self = SF_CONTAINER_OF(task, async_work, task);
    completion_queue *home = self->home;
    if (self->work)
        self->work(self);
    pthread_mutex_lock(&home->lock); /* held while ringing, so the bell cannot be closed yet */
    self->next = home->arrived;
    home->arrived = self;
    uv_async_send(&home->wakeup);
    pthread_mutex_unlock(&home->lock);
    return false;
}

static void on_wakeup(uv_async_t *wakeup)
{
    completion_queue *self = SF_CONTAINER_OF(wakeup, completion_queue, wakeup);
    pthread_mutex_lock(&self->lock);
    async_work *arrived = self->arrived;
    self->arrived = NULL;
    pthread_mutex_unlock(&self->lock);
    for (async_work *next; arrived; arrived = next) {
        next = arrived->next;
        arrived->done(arrived);
    }
    self->after(self->context);
}

int completion_queue_open(completion_queue *self, uv_loop_t *loop, sf_workers *workers,
                          void (*after)(void *), void *context)
{
    *self = (completion_queue){workers, .after = after, context, PTHREAD_MUTEX_INITIALIZER, NULL};
    return uv_async_init(loop, &self->wakeup, on_wakeup);
}

void completion_queue_wake(void *self)
{
    uv_async_send(&((completion_queue *)self)->wakeup);
}

void completion_queue_close(completion_queue *self)
{
    if (!uv_is_closing((uv_handle_t *)&self->wakeup))
        uv_close((uv_handle_t *)&self->wakeup, NULL);
}

sf_task *async_work_prepare(async_work *self, completion_queue *home, async_work_step *work,
                            async_work_step *done)
{
    *self = (async_work){{run, SF_URGENT, NULL}, home, work, done, NULL};
    return &self->task;
}

void async_work_run(async_work *self, completion_queue *home, async_work_step *work,
                    async_work_step *done)
{
    sf_workers_submit(home->workers, async_work_prepare(self, home, work, done));
}
