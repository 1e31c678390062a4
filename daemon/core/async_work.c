#include "daemon/core/async_work.h"

static bool run(sf_task *task)
{
    errand *self = SF_OWNER(task, errand, task);
    mailbox *home = self->home;
    if (self->work)
        self->work(self);
    pthread_mutex_lock(&home->lock); /* held while ringing, so the bell cannot be closed yet */
    self->next = home->arrived;
    home->arrived = self;
    uv_async_send(&home->bell);
    pthread_mutex_unlock(&home->lock);
    return false;
}

static void on_bell(uv_async_t *bell)
{
    mailbox *self = SF_OWNER(bell, mailbox, bell);
    pthread_mutex_lock(&self->lock);
    errand *arrived = self->arrived;
    self->arrived = NULL;
    pthread_mutex_unlock(&self->lock);
    for (errand *next; arrived; arrived = next) {
        next = arrived->next;
        arrived->done(arrived);
    }
    self->after(self->context);
}

int mailbox_open(mailbox *self, uv_loop_t *loop, sf_workers *workers, void (*after)(void *),
                 void *context)
{
    *self = (mailbox){workers, .after = after, context, PTHREAD_MUTEX_INITIALIZER, NULL};
    return uv_async_init(loop, &self->bell, on_bell);
}

void mailbox_ring(void *self)
{
    uv_async_send(&((mailbox *)self)->bell);
}

void mailbox_close(mailbox *self)
{
    if (!uv_is_closing((uv_handle_t *)&self->bell))
        uv_close((uv_handle_t *)&self->bell, NULL);
}

sf_task *errand_prepare(errand *self, mailbox *home, errand_step *work, errand_step *done)
{
    *self = (errand){{run, SF_URGENT, NULL}, home, work, done, NULL};
    return &self->task;
}

void errand_run(errand *self, mailbox *home, errand_step *work, errand_step *done)
{
    sf_workers_submit(home->workers, errand_prepare(self, home, work, done));
}
