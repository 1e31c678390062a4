/* A stream counts the steps that it has been given and has done, so a place in it is one number. An
 * event is such a place, and waiting for one is a step. */
#include <stdlib.h>
#include <unistd.h>

#include "host_driver.h"

enum {
    DAWDLE_US = 100
};

typedef struct stream stream;

typedef struct {
    stream *in; /* NULL has passed */
    uint64_t steps;
} place;

typedef struct queued {
    step work;
    place after;
    STAILQ_ENTRY(queued) link;
} queued;

/* Never freed, so that a stale handle is refused. */
struct stream {
    context *owner;
    bool is_legacy, is_blocking, has_ended, is_capturing, is_invalidated;
    pthread_t thread_of; /* a per-thread stream */
    bool is_per_thread;
    uint64_t given, done;
    STAILQ_HEAD(, queued) queue;
    SLIST_ENTRY(stream) link;
};

typedef struct {
    context *owner;
    place at;
    bool is_captured;
} event;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static SLIST_HEAD(, stream) streams;
static _Thread_local int capture_mode;

/* ---- Under the lock ---- */

static bool has_passed(place at)
{
    return !at.in || at.in->done >= at.steps;
}

static void wait_for(place at)
{
    while (!has_passed(at))
        pthread_cond_wait(&changed, &lock);
}

static void *run_stream(void *argument)
{
    stream *self = argument;
    pthread_mutex_lock(&lock);
    while (!STAILQ_EMPTY(&self->queue) || !self->has_ended) {
        queued *next = STAILQ_FIRST(&self->queue);
        if (!next) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&self->queue, link);
        wait_for(next->after);
        pthread_mutex_unlock(&lock);
        if (next->work.run && !self->owner->fault) {
            usleep(DAWDLE_US);
            next->work.run(&next->work);
        }
        free(next->work.owned);
        free(next);
        pthread_mutex_lock(&lock);
        self->done++;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static stream *new_stream(stream model)
{
    stream *self = malloc(sizeof *self);
    pthread_t thread;
    if (!self)
        abort();
    *self = model;
    self->owner = current();
    STAILQ_INIT(&self->queue);
    SLIST_INSERT_HEAD(&streams, self, link);
    if (pthread_create(&thread, NULL, run_stream, self) != 0)
        abort();
    pthread_detach(thread);
    return self;
}

/* NULL unless it is a live stream of the current context. */
static stream *find(void *handle)
{
    bool is_legacy = !handle || handle == SF_CU_STREAM_LEGACY,
         is_per_thread = handle == SF_CU_STREAM_PER_THREAD;
    stream *each;
    SLIST_FOREACH (each, &streams, link) {
        bool is_it = is_legacy ? each->is_legacy
                     : is_per_thread
                         ? each->is_per_thread && pthread_equal(each->thread_of, pthread_self())
                         : each == handle;
        if (is_it && each->owner == current() && !each->has_ended)
            return each;
    }
    if (!is_legacy && !is_per_thread)
        return NULL;
    return new_stream((stream){.is_legacy = is_legacy,
                               .is_blocking = true,
                               .is_per_thread = is_per_thread,
                               .thread_of = pthread_self()});
}

static void append(stream *to, step work, place after)
{
    queued *next = malloc(sizeof *next);
    if (!next)
        abort();
    *next = (queued){.work = work, .after = after};
    next->work.owner = to->owner;
    STAILQ_INSERT_TAIL(&to->queue, next, link);
    to->given++;
    pthread_cond_broadcast(&changed);
}

static void give(stream *to, step work, place after)
{
    stream *other;
    SLIST_FOREACH (other, &streams, link)
        if (other != to && other->owner == to->owner && other->done < other->given &&
            other->is_blocking && to->is_blocking && (other->is_legacy || to->is_legacy))
            append(to, (step){0}, (place){other, other->given});
    append(to, work, after);
}

static int break_captures(void)
{
    int status = 0;
    stream *each;
    SLIST_FOREACH (each, &streams, link) {
        each->is_invalidated |= each->is_capturing;
        status = each->is_capturing ? CAPTURE_UNSUPPORTED : status;
    }
    return status;
}

/* ---- The lock is taken here, and held until the function returns ---- */

static void unlock(const int *unused)
{
    pthread_mutex_unlock(&lock);
}

#define LOCKED() __attribute__((cleanup(unlock), unused)) int held_ = pthread_mutex_lock(&lock)

#define WITH_STREAM(name, handle)                                                                  \
    ENTER();                                                                                       \
    LOCKED();                                                                                      \
    stream *(name) = find(handle);                                                                 \
    if (!(name))                                                                                   \
    return INVALID_HANDLE

int refuse_in_capture(void)
{
    LOCKED();
    return capture_mode == SF_CU_CAPTURE_RELAXED ? 0 : break_captures();
}

int enqueue(void *handle, step work)
{
    LOCKED();
    stream *to = find(handle);
    if (to && !to->is_capturing)
        give(to, work, (place){0});
    else
        free(work.owned);
    return to ? 0 : INVALID_HANDLE;
}

void wait_for_context(context *owner)
{
    LOCKED();
    stream *each;
    SLIST_FOREACH (each, &streams, link)
        if (each->owner == owner)
            wait_for((place){each, each->given});
}

void end_streams(context *owner)
{
    wait_for_context(owner);
    LOCKED();
    stream *each;
    SLIST_FOREACH (each, &streams, link)
        each->has_ended |= each->owner == owner;
    pthread_cond_broadcast(&changed);
}

int cuCtxSynchronize(void)
{
    ENTER();
    {
        LOCKED();
        TRY(break_captures());
    }
    wait_for_context(current());
    return current()->fault;
}

/* ---- Streams ---- */

int cuStreamCreateWithPriority(void **handle, unsigned flags, int priority)
{
    ENTER();
    LOCKED();
    *handle = new_stream((stream){.is_blocking = flags != SF_CU_STREAM_NON_BLOCKING});
    return 0;
}

int cuStreamDestroy_v2(void *handle)
{
    LOCKED();
    stream *own = find(handle);
    if (own)
        own->has_ended = true;
    pthread_cond_broadcast(&changed);
    return own ? 0 : INVALID_HANDLE;
}

int cuStreamGetCtx(void *handle, void **owner)
{
    LOCKED();
    stream *each;
    *owner = (uintptr_t)handle <= 2 ? current() : NULL;
    SLIST_FOREACH (each, &streams, link)
        if (each == handle && !each->has_ended)
            *owner = each->owner;
    return *owner ? 0 : INVALID_HANDLE;
}

int cuStreamSynchronize(void *handle)
{
    TRY(refuse_in_capture());
    WITH_STREAM(own, handle);
    if (own->is_capturing)
        return break_captures();
    give(own, (step){0}, (place){0});
    wait_for((place){own, own->given});
    return own->owner->fault;
}

int cuStreamQuery(void *handle)
{
    WITH_STREAM(own, handle);
    return own->done == own->given ? 0 : NOT_READY;
}

int cuStreamWaitEvent(void *handle, void *awaited, unsigned flags)
{
    WITH_STREAM(own, handle);
    give(own, (step){0}, ((event *)awaited)->at);
    return 0;
}

static void sleep_step(const step *self)
{
    usleep((useconds_t)self->amount * 1000);
}

int host_driver_sleep(void *handle, unsigned milliseconds)
{
    ENTER();
    return enqueue(handle, (step){.run = sleep_step, .amount = milliseconds});
}

/* ---- Capturing, which is always in the global mode, and keeps nothing ---- */

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return 0;
}

int cuStreamBeginCapture_v2(void *handle, int mode)
{
    WITH_STREAM(own, handle);
    own->is_capturing = true;
    own->is_invalidated = false;
    return 0;
}

int cuStreamEndCapture(void *handle, void **graph)
{
    WITH_STREAM(own, handle);
    own->is_capturing = false;
    return own->is_invalidated ? CAPTURE_INVALIDATED : 0;
}

int cuStreamIsCapturing(void *handle, int *status)
{
    WITH_STREAM(own, handle);
    *status = own->is_capturing;
    return 0;
}

/* ---- Events ---- */

int cuEventCreate(void **handle, unsigned flags)
{
    ENTER();
    event *made = *handle = malloc(sizeof *made);
    if (made)
        *made = (event){.owner = current()};
    return made ? 0 : OUT_OF_MEMORY;
}

int cuEventRecord(void *handle, void *on)
{
    event *own = handle;
    WITH_STREAM(in, on);
    if (own->owner != in->owner)
        return INVALID_HANDLE;
    if (!(own->is_captured = in->is_capturing))
        give(in, (step){0}, (place){0});
    own->at = (place){in, in->given};
    return 0;
}

static int look_at(const event *own, bool waits)
{
    TRY(refuse_in_capture());
    LOCKED();
    if (own->is_captured) {
        break_captures();
        return CAPTURED_EVENT;
    }
    if (waits)
        wait_for(own->at);
    return has_passed(own->at) ? own->owner->fault : NOT_READY;
}

int cuEventQuery(void *handle)
{
    ENTER();
    return look_at(handle, false);
}

int cuEventSynchronize(void *handle)
{
    ENTER();
    return look_at(handle, true);
}

int cuEventDestroy_v2(void *handle)
{
    free(handle);
    return 0;
}
