#include "stream/stream.h"

#include <stdlib.h>

#include "base/timer.h"
#include "stream/block_queue.h"

#define LEAST_LOOK_NS (10 * SF_MILLISECOND)

struct sf_consumer {
    sf_stream *stream;
    sf_pool *pool;
    uint32_t rank, world;
    int timer;
    struct sf_scan *run;
    uint64_t first, stop; /* what it last asked for */
    sf_block_view *view;  /* its last, which may serve again */
    bool pending;
    uint64_t blocked_since, blocked_at; /* by slower taps, and the run's length then */
    struct sf_consumer *next;
};

/* It goes when its loader has ended and it has no taps or views. */
typedef struct sf_scan {
    sf_sink sink;
    sf_stream *stream;
    uint64_t scan_group;
    sf_semaphore commands;
    sf_loader *loader;
    bool ended;
    sf_error outcome;

    sf_block_queue block_queue;
    uint64_t floor; /* no tap can have the records before it */
    sf_consumer *consumers;
    sf_block_view *views;
    sf_consumer
        latecomers; /* among `taps` at first, to keep the start for ranks that have not come */
    uint64_t arrivals, started_ns;

    sf_task funeral;
    struct sf_scan *next;
} run;

struct sf_stream {
    sf_stream_spec spec;
    pthread_mutex_t lock;
    run *runs;
    size_t unburied;    /* runs, listed or not */
    sf_load_stats past; /* of the runs that have gone; it owns the tallies of the furthest */
    sf_load_stats shown;
    sf_task *done;
};

/* ---- Under the lock ---- */

static sf_consumer *slowest_consumer(const run *self)
{
    sf_consumer *slowest = self->consumers;
    for (sf_consumer *consumer = self->consumers; consumer; consumer = consumer->next)
        if (consumer->stop < slowest->stop)
            slowest = consumer;
    return slowest;
}

/* Half of the buffer: the loader may hold as much again, of files whose turn has not come. */
static uint64_t room(const sf_sink *sink)
{
    const run *self = SF_CONTAINER_OF(sink, const run, sink);
    uint64_t half = self->stream->spec.buffer_bytes / 2 + 1;
    return self->consumers
               ? half - sf_min(half, sf_block_queue_bytes_from(&self->block_queue,
                                                               slowest_consumer(self)->stop))
               : 0;
}

static void wake_consumers(run *self)
{
    bool stuck = self->ended || room(&self->sink) == 0;
    for (sf_consumer *consumer = self->consumers; consumer; consumer = consumer->next) {
        if (consumer->pending && (stuck || consumer->stop <= self->block_queue.end.records)) {
            consumer->pending = false;
            sf_timer_fire(consumer->timer);
        }
    }
}

static void trim(run *self)
{
    uint64_t needed = UINT64_MAX;
    for (const sf_consumer *consumer = self->consumers; consumer; consumer = consumer->next)
        needed = sf_min(needed, consumer->first);
    self->floor = needed;
    for (const sf_block_view *view = self->views; view; view = view->next)
        needed = sf_min(needed, view->first);
    sf_block_queue_trim(&self->block_queue, needed);
}

static void unlink_consumer(run *self, const sf_consumer *consumer)
{
    sf_consumer **link = &self->consumers;
    while (*link && *link != consumer)
        link = &(*link)->next;
    if (*link)
        *link = consumer->next;
}

/* Adds a newer run's ledger to `sum`, and says whether its tallies are now the sum's. */
static bool combine(sf_load_stats *sum, const sf_load_stats *newer)
{
    sf_load_stats before = *sum;
    bool is_further = newer->total.lines >= sum->total.lines;
    if (is_further)
        *sum = *newer;
    sum->time = newer->time;
    sum->failure = before.failure;
    sum->retries = before.retries + newer->retries;
    sum->last_retry = newer->retries ? newer->last_retry : before.last_retry;
    sum->left_behind = before.left_behind;
    sum->cache = (sf_cache_counts){
        before.cache.hits + newer->cache.hits, before.cache.written + newer->cache.written,
        before.cache.warnings + newer->cache.warnings,
        newer->cache.warnings ? newer->cache.last_warning : before.cache.last_warning};
    return is_further;
}

/* After any change to its taps or views. */
static void tend(run *self)
{
    sf_stream *stream = self->stream;
    if (self->consumers == &self->latecomers && !self->latecomers.next)
        self->consumers = NULL;
    trim(self);
    if (!self->ended)
        (self->consumers ? sf_loader_resume : sf_loader_cancel)(self->loader);
    if (!self->ended || self->consumers || self->views)
        return;
    run **link = &stream->runs;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    sf_load_stats outdone = stream->past;
    if (combine(&stream->past, &self->sink.load_stats))
        self->sink.load_stats = outdone;
    sf_workers_submit(stream->spec.workers, &self->funeral);
}

static void unreference(sf_block_view *view)
{
    if (!view || --view->references)
        return;
    sf_block_view **link = &view->run->views;
    while (*link != view)
        link = &(*link)->next;
    *link = view->next;
    sf_blocks_free(&view->blocks);
    free(view);
}

static void leave(sf_consumer *consumer)
{
    run *left = consumer->run;
    if (!left)
        return;
    unreference(consumer->view);
    unlink_consumer(left, consumer);
    consumer->view = NULL;
    consumer->run = NULL;
    tend(left);
}

/* ---- A run as a sink ---- */

static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    pthread_mutex_lock(sink->lock);
    sf_result result = sf_block_queue_allocate(&SF_CONTAINER_OF(sink, run, sink)->block_queue,
                                               bytes, memory, error);
    pthread_mutex_unlock(sink->lock);
    if (result == SF_LIMIT)
        sf_error_within(error, "the stream's shuffle_window and stream_buffer do not fit");
    return result;
}

static bool take(sf_sink *sink, const sf_block *block)
{
    run *self = SF_CONTAINER_OF(sink, run, sink);
    if (!sf_block_queue_push(&self->block_queue, block))
        return false;
    trim(self);
    wake_consumers(self);
    return true;
}

static void drop(sf_sink *sink, const sf_block *block)
{
    sf_block_queue_recycle(&SF_CONTAINER_OF(sink, run, sink)->block_queue, block);
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    run *self = SF_CONTAINER_OF(sink, run, sink);
    pthread_mutex_t *lock = sink->lock;
    pthread_mutex_lock(lock);
    self->ended = true;
    self->outcome = *outcome;
    if (outcome->result != SF_CANCELLED)
        self->stream->past.failure = *outcome;
    self->stream->spec.announce(self->stream->spec.context);
    sf_block_queue_free_spare(&self->block_queue);
    wake_consumers(self);
    tend(self);
    pthread_mutex_unlock(lock);
}

/* Unlocks. */
static void end_if_idle(sf_stream *stream)
{
    sf_task *done = stream->unburied ? NULL : stream->done;
    pthread_mutex_unlock(&stream->lock);
    if (!done)
        return;
    sf_workers *workers = stream->spec.workers;
    sf_load_stats_free(&stream->past);
    free(stream);
    sf_workers_submit(workers, done);
}

static bool bury(sf_task *task)
{
    run *self = SF_CONTAINER_OF(task, run, funeral);
    sf_stream *stream = self->stream;
    sf_loader_free(self->loader);
    sf_load_stats_free(&self->sink.load_stats);
    sf_block_queue_free(&self->block_queue);
    free(self);
    pthread_mutex_lock(&stream->lock);
    stream->unburied--;
    end_if_idle(stream);
    return false;
}

/* ---- Taps, under the lock ---- */

static sf_result start_run(const sf_consumer *consumer, uint64_t scan_group, bool await_others,
                           run **out, sf_error *error)
{
    sf_stream *stream = consumer->stream;
    const sf_stream_spec *spec = &stream->spec;
    run *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (run){
        .sink = {allocate, take, drop, room, end, .lock = &stream->lock, .streaming = true},
        .stream = stream,
        .scan_group = scan_group,
        .block_queue.pool = consumer->pool,
        .consumers = await_others ? &self->latecomers : NULL,
        .latecomers = {.rank = UINT32_MAX,
                       .run = self,
                       .first = consumer->first,
                       .stop = consumer->stop},
        .started_ns = sf_now_ns(),
        .funeral = {bury, SF_URGENT, NULL},
        .next = stream->runs,
    };
    sf_semaphore_init(&self->commands, spec->workers, spec->max_commands);
    sf_resources shared = {spec->workers, consumer->pool, &self->commands};
    sf_result result =
        sf_loader_start(&shared, &spec->load_spec, spec->files, sf_workers_count(spec->workers),
                        &self->sink, &self->loader, error);
    if (result != SF_OK) {
        sf_load_stats_free(&self->sink.load_stats);
        free(self);
        return result;
    }
    stream->runs = *out = self;
    stream->unburied++;
    return SF_OK;
}

static bool has_rank(const run *self, uint32_t rank)
{
    for (const sf_consumer *consumer = self->consumers; consumer; consumer = consumer->next)
        if (consumer->rank == rank)
            return true;
    return false;
}

static sf_result join(sf_consumer *consumer, uint64_t scan_group, sf_error *error)
{
    run *found = consumer->stream->runs;
    bool is_first = true;
    for (; found; found = found->next) {
        if (found->scan_group != scan_group || found->block_queue.pool != consumer->pool ||
            !found->consumers || found->outcome.result != SF_OK || has_rank(found, consumer->rank))
            continue;
        if (found->floor <= consumer->first)
            break;
        is_first = false;
    }
    if (!found)
        SF_TRY(start_run(consumer, scan_group, is_first, &found, error));
    if (++found->arrivals == consumer->world)
        unlink_consumer(found, &found->latecomers);
    consumer->run = found;
    consumer->next = found->consumers;
    consumer->blocked_since = 0;
    found->consumers = consumer;
    return SF_OK;
}

/* Casts off the taps that have kept this one's trainer waiting for too long. Returns when to look
 * again: nothing says so when a trainer begins to wait. */
static uint64_t lose_max_wait(sf_consumer *consumer, bool awaited)
{
    run *self = consumer->run;
    sf_stream *stream = consumer->stream;
    uint64_t now = sf_now_ns(), max_wait = stream->spec.max_wait_ns;
    if (!consumer->blocked_since || consumer->blocked_at != self->block_queue.end.records ||
        !awaited)
        consumer->blocked_since = awaited && room(&self->sink) == 0 ? now : 0;
    consumer->blocked_at = self->block_queue.end.records;
    while (room(&self->sink) == 0) {
        sf_consumer *slowest = slowest_consumer(self);
        bool is_real = slowest != &self->latecomers;
        if (is_real && !awaited)
            return now + sf_max(max_wait / 4, LEAST_LOOK_NS);
        uint64_t deadline = (is_real ? consumer->blocked_since : self->started_ns) + max_wait;
        if (now < deadline)
            return deadline;
        leave(slowest);
        stream->past.left_behind += is_real;
        stream->spec.announce(stream->spec.context);
    }
    return SF_NEVER;
}

static sf_result make_view(sf_consumer *consumer, uint64_t stop, sf_error *error)
{
    run *self = consumer->run;
    size_t first = sf_block_queue_rank(&self->block_queue, consumer->first + 1) - 1;
    sf_block_view *view = malloc(sizeof *view);
    if (!view)
        return sf_fail_memory(error);
    *view =
        (sf_block_view){.first = self->block_queue.starts.at[first].records, self, 1, self->views};
    sf_result result = sf_blocks_init(&view->blocks, self->block_queue.blocks.at + first,
                                      sf_block_queue_rank(&self->block_queue, stop) - first, error);
    if (result == SF_OK)
        self->views = consumer->view = view;
    else
        free(view);
    return result;
}

/* One that starts too early would keep blocks that no one needs. */
static bool fits(const sf_block_view *view, uint64_t first, uint64_t stop)
{
    return view->first <= first && first < view->first + view->blocks.index.refs[1].first &&
           stop <= view->first + view->blocks.records;
}

static sf_result reach(sf_consumer *consumer, sf_demand *demand, sf_block_view **view,
                       sf_error *error)
{
    consumer->first = demand->first;
    consumer->stop = demand->stop;
    if (consumer->run &&
        (consumer->run->scan_group != demand->scan_group || consumer->first < consumer->run->floor))
        leave(consumer);
    if (!consumer->run)
        SF_TRY(join(consumer, demand->scan_group, error));
    run *self = consumer->run;
    uint64_t length = self->block_queue.end.records;
    if (self->ended)
        demand->stop = sf_min(demand->stop, length);
    if (consumer->view && !fits(consumer->view, demand->first, demand->stop)) {
        unreference(consumer->view);
        consumer->view = NULL;
    }
    tend(self);
    if ((consumer->pending = length < demand->stop)) {
        sf_timer_set(consumer->timer, lose_max_wait(consumer, demand->awaited));
        return SF_PENDING;
    }
    if (length < consumer->stop && self->outcome.result != SF_OK) {
        *error = self->outcome;
        return error->result;
    }
    if (demand->first >= demand->stop)
        return SF_OK;
    if (!consumer->view)
        SF_TRY(make_view(consumer, demand->stop, error));
    *view = consumer->view;
    consumer->view->references++;
    return SF_OK;
}

/* ---- Public ---- */

sf_result sf_consumer_open(sf_stream *stream, sf_pool *pool, uint32_t rank, uint32_t world,
                           int timer, sf_consumer **consumer, sf_error *error)
{
    if (!(*consumer = malloc(sizeof **consumer)))
        return sf_fail_memory(error);
    **consumer = (sf_consumer){stream, pool, rank, world, timer};
    return SF_OK;
}

void sf_consumer_close(sf_consumer *consumer)
{
    if (!consumer)
        return;
    pthread_mutex_lock(&consumer->stream->lock);
    leave(consumer);
    pthread_mutex_unlock(&consumer->stream->lock);
    free(consumer);
}

sf_result sf_consumer_reach(sf_consumer *consumer, sf_demand *demand, sf_block_view **view,
                            sf_error *error)
{
    *view = NULL;
    pthread_mutex_lock(&consumer->stream->lock);
    sf_result result = reach(consumer, demand, view, error);
    pthread_mutex_unlock(&consumer->stream->lock);
    return result;
}

void sf_block_view_release(sf_block_view *view)
{
    run *self = view->run;
    pthread_mutex_t *lock = self->sink.lock;
    pthread_mutex_lock(lock);
    unreference(view);
    tend(self);
    pthread_mutex_unlock(lock);
}

sf_stream *sf_stream_new(const sf_stream_spec *spec)
{
    sf_stream *stream = malloc(sizeof *stream);
    if (stream)
        *stream = (sf_stream){*spec, PTHREAD_MUTEX_INITIALIZER};
    return stream;
}

void sf_stream_end(sf_stream *stream, sf_task *done)
{
    pthread_mutex_lock(&stream->lock);
    stream->done = done;
    end_if_idle(stream);
}

void sf_stream_set_limits(sf_stream *stream, uint64_t max_commands, uint64_t buffer_bytes)
{
    pthread_mutex_lock(&stream->lock);
    stream->spec.max_commands = max_commands;
    stream->spec.buffer_bytes = buffer_bytes;
    for (run *each = stream->runs; each; each = each->next)
        wake_consumers(each);
    pthread_mutex_unlock(&stream->lock);
}

const sf_load_stats *sf_stream_lock_load_stats(sf_stream *stream, uint64_t *bytes)
{
    pthread_mutex_lock(&stream->lock);
    stream->shown = stream->past;
    *bytes = 0;
    for (const run *each = stream->runs; each; each = each->next) {
        *bytes += sf_block_queue_bytes_from(&each->block_queue, 0);
        combine(&stream->shown, &each->sink.load_stats);
    }
    if (stream->runs)
        stream->shown.time = stream->runs->sink.load_stats.time;
    return &stream->shown;
}

void sf_stream_unlock(sf_stream *stream)
{
    pthread_mutex_unlock(&stream->lock);
}
