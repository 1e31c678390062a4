#include "daemon/core/async_work.h"

static bool run(sf_task *task)
{
    async_work *self = SF_CONTAINER_OF(task, async_work, task);
    completion_queue *queue = self->queue;
    if (self->work)
        self->work(self);
    pthread_mutex_lock(&queue->lock); /* held while waking, so the queue cannot be closed yet */
    SLIST_INSERT_HEAD(&queue->finished, self, link);
    uv_async_send(&queue->wakeup);
    pthread_mutex_unlock(&queue->lock);
    return false;
}

static void on_wakeup(uv_async_t *wakeup)
{
    completion_queue *self = SF_CONTAINER_OF(wakeup, completion_queue, wakeup);
    pthread_mutex_lock(&self->lock);
    struct async_work_list finished = self->finished;
    SLIST_INIT(&self->finished);
    pthread_mutex_unlock(&self->lock);
    while (!SLIST_EMPTY(&finished)) {
        async_work *work = SLIST_FIRST(&finished);
        SLIST_REMOVE_HEAD(&finished, link);
        work->done(work);
    }
    self->after(self->context);
}

int completion_queue_open(completion_queue *self, uv_loop_t *loop, sf_workers *workers,
                          void (*after)(void *), void *context)
{
    *self = (completion_queue){
        .workers = workers, .after = after, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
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

sf_task *async_work_prepare(async_work *self, completion_queue *queue, async_work_step *work,
                            async_work_step *done)
{
    *self = (async_work){
        .task = {.run = run, .priority = SF_URGENT}, .queue = queue, .work = work, .done = done};
    return &self->task;
}

void async_work_run(async_work *self, completion_queue *queue, async_work_step *work,
                    async_work_step *done)
{
    sf_workers_submit(queue->workers, async_work_prepare(self, queue, work, done));
}
