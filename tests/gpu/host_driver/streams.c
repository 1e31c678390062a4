#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "host_driver.h"

enum {
    DAWDLE_US = 100
};

typedef struct {
    pthread_t thread;
    STAILQ_HEAD(, step) queue;
    bool ending;
} stream_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static void *default_stream;

static void *run_stream(void *argument)
{
    stream_state *self = argument;
    pthread_mutex_lock(&lock);
    while (!STAILQ_EMPTY(&self->queue) || !self->ending) {
        step *work = STAILQ_FIRST(&self->queue);
        if (!work) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&self->queue, link);
        pthread_mutex_unlock(&lock);
        usleep(DAWDLE_US);
        work->run(work);
        free(work);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    stream_state *self = *stream = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY;
    STAILQ_INIT(&self->queue);
    return pthread_create(&self->thread, NULL, run_stream, self) == 0 ? 0 : OUT_OF_MEMORY;
}

int cuStreamDestroy_v2(void *stream)
{
    stream_state *self = stream;
    pthread_mutex_lock(&lock);
    self->ending = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(self->thread, NULL);
    free(self);
    return 0;
}

__attribute__((destructor)) static void end_default_stream(void)
{
    if (default_stream)
        cuStreamDestroy_v2(default_stream);
}

int enqueue(void *stream, step work)
{
    NEED_CONTEXT();
    step *queued = malloc(sizeof *queued);
    if (!queued)
        return OUT_OF_MEMORY;
    *queued = work;
    pthread_mutex_lock(&lock);
    if ((uintptr_t)stream <= 2 && !default_stream && cuStreamCreate(&default_stream, 0) != 0)
        abort();
    stream_state *self = (uintptr_t)stream <= 2 ? default_stream : stream;
    STAILQ_INSERT_TAIL(&self->queue, queued, link);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return 0;
}

static void call_back(const step *self)
{
    self->callback(NULL, fault, self->target);
}

int cuStreamAddCallback(void *stream, sf_cu_callback *callback, void *argument, unsigned flags)
{
    return enqueue(stream, (step){.run = call_back, .target = argument, .callback = callback});
}

static void block(const step *self)
{
    poll(&(struct pollfd){(int)self->amount, POLLIN, 0}, 1, -1);
}

int host_driver_block(void *stream, int fd)
{
    return enqueue(stream, (step){.run = block, .amount = (size_t)fd});
}

/* ---- An event is a bool under the lock: whether it has passed ---- */

int cuEventCreate(void **event, unsigned flags)
{
    return (*event = calloc(1, sizeof(bool))) ? 0 : OUT_OF_MEMORY;
}

static void pass_event(const step *self)
{
    pthread_mutex_lock(&lock);
    *(bool *)self->target = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

int cuEventRecord(void *event, void *stream)
{
    return enqueue(stream, (step){.run = pass_event, .target = event});
}

int cuEventQuery(void *event)
{
    pthread_mutex_lock(&lock);
    bool passed = *(bool *)event;
    pthread_mutex_unlock(&lock);
    return passed ? fault : SF_CU_NOT_READY;
}

int cuEventSynchronize(void *event)
{
    pthread_mutex_lock(&lock);
    while (!*(bool *)event)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return fault;
}

int cuEventDestroy_v2(void *event)
{
    free(event);
    return 0;
}

int cuStreamSynchronize(void *stream)
{
    bool passed = false;
    int status = cuEventRecord(&passed, stream);
    return status ? status : cuEventSynchronize(&passed);
}
