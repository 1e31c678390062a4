#include "stream/stream.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/socket.h"
#include "base/timer.h"
#include "stream/block_queue.h"

#define MIN_POLL_NS (10 * SF_MILLISECOND)

typedef struct stream_scan stream_scan;

typedef struct scan_view {
    sf_block_view view;
    stream_scan *scan;
    size_t references;
    LIST_ENTRY(scan_view) link;
} scan_view;

typedef struct stream_consumer {
    sf_block_store store;
    sf_stream *stream;
    sf_pool *pool;
    uint32_t rank, world;
    stream_scan *scan;    /* NULL until the first request, and while detached */
    uint64_t first, stop; /* of the last request */
    scan_view *view;      /* the last one made, which may serve again */
    bool pending;
    uint64_t blocked_since, blocked_at; /* by slower consumers: the time, and the scan's length */
    LIST_ENTRY(stream_consumer) link;
} stream_consumer;

/* Destroyed once its loader has ended and it has no consumers or views. */
struct stream_scan {
    sf_sink sink;
    sf_stream *stream;
    uint64_t scan_group;
    sf_semaphore commands;
    sf_loader *loader; /* or else: */
    sf_rounds *rounds;
    size_t first_file;
    SF_VEC(sf_bookmark) bookmarks; /* rising, from the last that a consumer may need */
    bool ended;
    sf_error outcome;

    sf_block_queue queue;
    uint64_t floor; /* the records before this are no longer available to consumers */
    LIST_HEAD(, stream_consumer) consumers;
    LIST_HEAD(, scan_view) views;
    stream_consumer placeholder; /* holds the scan's start for ranks that have not yet joined */
    uint64_t arrivals, started_ns;

    sf_task destroy_task;
    LIST_ENTRY(stream_scan) link;
};

struct sf_stream {
    sf_stream_spec spec;
    pthread_mutex_t lock;
    LIST_HEAD(, stream_scan) scans; /* the newest first */
    size_t live_scans;              /* with those that are unlinked and not yet destroyed */
    sf_load_stats past; /* of the destroyed scans; owns the per-file statistics of the furthest */
    sf_load_stats snapshot;
    sf_task *done;
};

/* ---- Under the lock ---- */

static stream_consumer *slowest_consumer(const stream_scan *self)
{
    stream_consumer *slowest = LIST_FIRST(&self->consumers);
    stream_consumer *consumer;
    LIST_FOREACH (consumer, &self->consumers, link)
        if (consumer->stop < slowest->stop)
            slowest = consumer;
    return slowest;
}

/* Half of the buffer: the loader may hold as much again, of files whose turn has not come. */
static uint64_t room(const sf_sink *sink)
{
    const stream_scan *self = SF_CONTAINER_OF(sink, const stream_scan, sink);
    uint64_t half = self->stream->spec.buffer_bytes / 2 + 1;
    if (LIST_EMPTY(&self->consumers))
        return 0;
    uint64_t ahead = sf_block_queue_bytes_from(&self->queue, slowest_consumer(self)->stop);
    return half - sf_min(half, ahead);
}

static void wake_consumers(stream_scan *self)
{
    bool stuck = self->ended || room(&self->sink) == 0;
    stream_consumer *consumer;
    LIST_FOREACH (consumer, &self->consumers, link) {
        if (consumer->pending && (stuck || consumer->stop <= self->queue.end.records)) {
            consumer->pending = false;
            sf_timer_fire(consumer->store.timer);
        }
    }
}

static void trim(stream_scan *self)
{
    uint64_t needed = UINT64_MAX;
    const stream_consumer *consumer;
    LIST_FOREACH (consumer, &self->consumers, link)
        needed = sf_min(needed, consumer->first);
    self->floor = needed;
    while (self->bookmarks.count > 1 && self->bookmarks.at[1].records <= needed)
        memmove(self->bookmarks.at, self->bookmarks.at + 1,
                --self->bookmarks.count * sizeof(sf_bookmark));
    const scan_view *view;
    LIST_FOREACH (view, &self->views, link)
        needed = sf_min(needed, view->view.first);
    sf_block_queue_trim(&self->queue, needed);
}

static void link_consumer(stream_scan *self, stream_consumer *consumer)
{
    LIST_INSERT_HEAD(&self->consumers, consumer, link);
    consumer->scan = self;
}

static void unlink_consumer(stream_consumer *consumer)
{
    if (consumer->scan)
        LIST_REMOVE(consumer, link);
    consumer->scan = NULL;
}

/* Adds a newer scan's statistics to `sum`. True if `sum` now has that scan's per-file arrays. */
static bool merge_stats(sf_load_stats *sum, const sf_load_stats *newer)
{
    sf_load_stats before = *sum;
    bool is_further = newer->total.lines >= sum->total.lines;
    if (is_further)
        *sum = *newer;
    sum->time = newer->time;
    sum->failure = before.failure;
    sum->retries = before.retries;
    sum->last_retry = before.last_retry;
    sum->left_behind = before.left_behind;
    sum->cache = before.cache;
    sf_load_stats_add_incidents(sum, newer);
    return is_further;
}

/* After any change to a scan's consumers or views: resumes, cancels or destroys the scan. */
static void update_scan(stream_scan *self)
{
    sf_stream *stream = self->stream;
    if (LIST_FIRST(&self->consumers) == &self->placeholder && !LIST_NEXT(&self->placeholder, link))
        unlink_consumer(&self->placeholder);
    trim(self);
    bool has_consumers = !LIST_EMPTY(&self->consumers);
    if (!self->ended && self->rounds)
        (has_consumers ? sf_rounds_resume : sf_rounds_cancel)(self->rounds);
    else if (!self->ended)
        (has_consumers ? sf_loader_resume : sf_loader_cancel)(self->loader);
    if (!self->ended || has_consumers || !LIST_EMPTY(&self->views))
        return;
    LIST_REMOVE(self, link);
    sf_load_stats superseded = stream->past;
    if (merge_stats(&stream->past, &self->sink.load_stats))
        self->sink.load_stats = superseded;
    sf_workers_submit(stream->spec.workers, &self->destroy_task);
}

static void unreference(scan_view *view)
{
    if (!view || --view->references)
        return;
    LIST_REMOVE(view, link);
    sf_blocks_free(&view->view.blocks);
    free(view);
}

static void leave(stream_consumer *consumer)
{
    stream_scan *scan = consumer->scan;
    if (!scan)
        return;
    unreference(consumer->view);
    consumer->view = NULL;
    unlink_consumer(consumer);
    update_scan(scan);
}

/* ---- A scan as a sink ---- */

static stream_scan *scan_of(sf_sink *sink)
{
    return SF_CONTAINER_OF(sink, stream_scan, sink);
}

static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    pthread_mutex_lock(sink->lock);
    sf_result result = sf_block_queue_allocate(&scan_of(sink)->queue, bytes, memory, error);
    pthread_mutex_unlock(sink->lock);
    if (result == SF_LIMIT)
        sf_error_within(error, "the stream's shuffle_window and stream_buffer do not fit");
    return result;
}

static bool take(sf_sink *sink, const sf_block *block)
{
    stream_scan *self = scan_of(sink);
    if (!sf_block_queue_push(&self->queue, block))
        return false;
    trim(self);
    wake_consumers(self);
    return true;
}

static void drop(sf_sink *sink, const sf_block *block)
{
    sf_block_queue_recycle(&scan_of(sink)->queue, block);
}

static bool skips_file(const sf_sink *sink, size_t file)
{
    return file < SF_CONTAINER_OF(sink, const stream_scan, sink)->first_file;
}

static bool end_file(sf_sink *sink, size_t file)
{
    stream_scan *self = scan_of(sink);
    return sf_vec_push(&self->bookmarks, ((sf_bookmark){file + 1, self->queue.end.records}));
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    stream_scan *self = scan_of(sink);
    pthread_mutex_t *lock = sink->lock;
    pthread_mutex_lock(lock);
    self->ended = true;
    self->outcome = *outcome;
    if (outcome->result != SF_CANCELLED)
        self->stream->past.failure = *outcome;
    self->stream->spec.announce(self->stream->spec.context);
    sf_block_queue_free_spare(&self->queue);
    wake_consumers(self);
    update_scan(self);
    pthread_mutex_unlock(lock);
}

static void unlock_and_free_if_ended(sf_stream *stream)
{
    sf_task *done = stream->live_scans ? NULL : stream->done;
    pthread_mutex_unlock(&stream->lock);
    if (!done)
        return;
    sf_workers *workers = stream->spec.workers;
    sf_load_stats_free(&stream->past);
    free(stream);
    sf_workers_submit(workers, done);
}

static bool destroy_scan(sf_task *task)
{
    stream_scan *self = SF_CONTAINER_OF(task, stream_scan, destroy_task);
    sf_stream *stream = self->stream;
    sf_loader_free(self->loader);
    sf_rounds_free(self->rounds);
    free(self->bookmarks.at);
    sf_load_stats_free(&self->sink.load_stats);
    sf_block_queue_free(&self->queue);
    free(self);
    pthread_mutex_lock(&stream->lock);
    stream->live_scans--;
    unlock_and_free_if_ended(stream);
    return false;
}

/* ---- Consumers, under the lock ---- */

static sf_result start_reading(stream_scan *self, const sf_pin_request *request, sf_error *error)
{
    const sf_stream_spec *spec = &self->stream->spec;
    uint32_t width = request->shuffle ? spec->files_at_once : 0;
    sf_resources shared = {.workers = spec->workers,
                           .pool = self->queue.pool,
                           .commands = &self->commands,
                           .decoders = spec->decoders};
    sf_load_spec load_spec = spec->load_spec;
    load_spec.may_be_empty |= self->first_file > 0;
    /* Files that take turns would wait for each other's permits. */
    sf_semaphore_init(&self->commands, spec->workers, sf_max(spec->max_commands, width));
    if (!sf_vec_push(&self->bookmarks, request->bookmark))
        return sf_fail_memory(error);
    if (!width && !spec->follower)
        return sf_loader_start(&shared, &load_spec, spec->files, sf_workers_count(spec->workers),
                               &self->sink, &self->loader, error);
    sf_rounds_spec rounds = {
        .shared = shared,
        .load_spec = load_spec,
        .files = spec->files,
        .order = sf_order_make(0, spec->files->list.count, true, ~request->seed, request->epoch),
        .follower = spec->follower,
        .first_file = self->first_file,
        .width = (uint32_t)sf_max(width, 1),
        .window = spec->window,
        .buffer_bytes = spec->buffer_bytes / 2};
    return sf_rounds_start(&rounds, &self->sink, &self->rounds, error);
}

static sf_result start_scan(const stream_consumer *consumer, const sf_pin_request *request,
                            bool await_others, stream_scan **out, sf_error *error)
{
    sf_stream *stream = consumer->stream;
    stream_scan *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (stream_scan){
        .sink = {.allocate = allocate,
                 .take = take,
                 .drop = drop,
                 .room = room,
                 .end = end,
                 .skips_file = skips_file,
                 .end_file = end_file,
                 .lock = &stream->lock,
                 .streaming = true},
        .stream = stream,
        .scan_group = request->scan_group,
        .first_file = request->bookmark.files,
        .queue = {.pool = consumer->pool, .end.records = request->bookmark.records},
        .placeholder = {.rank = UINT32_MAX, .first = consumer->first, .stop = consumer->stop},
        .started_ns = sf_now_ns(),
        .destroy_task = {.run = destroy_scan, .priority = SF_URGENT},
    };
    if (await_others)
        link_consumer(self, &self->placeholder);
    sf_result result = start_reading(self, request, error);
    if (result != SF_OK) {
        free(self->bookmarks.at);
        sf_load_stats_free(&self->sink.load_stats);
        free(self);
        return result;
    }
    LIST_INSERT_HEAD(&stream->scans, self, link);
    *out = self;
    stream->live_scans++;
    return SF_OK;
}

static bool has_rank(const stream_scan *self, uint32_t rank)
{
    const stream_consumer *consumer;
    LIST_FOREACH (consumer, &self->consumers, link)
        if (consumer->rank == rank)
            return true;
    return false;
}

/* A scan that has yet to reach the bookmark would read files that a new one skips. */
static bool suits(const stream_scan *self, const sf_pin_request *request)
{
    return self->scan_group == request->scan_group &&
           self->queue.end.records >= request->bookmark.records;
}

static bool may_share(const stream_scan *self, const stream_consumer *consumer,
                      const sf_pin_request *request)
{
    return suits(self, request) && self->queue.pool == consumer->pool &&
           !LIST_EMPTY(&self->consumers) && self->outcome.result == SF_OK &&
           !has_rank(self, consumer->rank);
}

/* Only a group's first scan waits for other ranks: a later one is a straggler's. */
static sf_result join(stream_consumer *consumer, const sf_pin_request *request, sf_error *error)
{
    stream_scan *scan;
    bool is_first = true;
    LIST_FOREACH (scan, &consumer->stream->scans, link) {
        if (!may_share(scan, consumer, request))
            continue;
        if (scan->floor <= consumer->first)
            break;
        is_first = false;
    }
    if (!scan)
        SF_TRY(start_scan(consumer, request, is_first, &scan, error));
    if (++scan->arrivals == consumer->world)
        unlink_consumer(&scan->placeholder);
    consumer->blocked_since = 0;
    link_consumer(scan, consumer);
    return SF_OK;
}

/* Detaches the consumers that have kept this one's trainer waiting for too long. Returns when to
 * check again: no event tells when a trainer begins to wait, so that is polled. */
static uint64_t detach_laggards(stream_consumer *consumer, bool awaited)
{
    stream_scan *self = consumer->scan;
    sf_stream *stream = consumer->stream;
    uint64_t now = sf_now_ns(), max_wait = stream->spec.max_wait_ns;
    if (!consumer->blocked_since || consumer->blocked_at != self->queue.end.records || !awaited)
        consumer->blocked_since = awaited && room(&self->sink) == 0 ? now : 0;
    consumer->blocked_at = self->queue.end.records;
    while (room(&self->sink) == 0) {
        stream_consumer *slowest = slowest_consumer(self);
        bool is_real = slowest != &self->placeholder;
        if (is_real && !awaited)
            return now + sf_max(max_wait / 4, MIN_POLL_NS);
        uint64_t deadline = (is_real ? consumer->blocked_since : self->started_ns) + max_wait;
        if (now < deadline)
            return deadline;
        leave(slowest);
        stream->past.left_behind += is_real;
        stream->spec.announce(stream->spec.context);
    }
    return SF_NEVER;
}

static sf_result make_view(stream_consumer *consumer, uint64_t stop, sf_error *error)
{
    stream_scan *self = consumer->scan;
    size_t first = sf_block_queue_rank(&self->queue, consumer->first + 1) - 1;
    size_t count = sf_block_queue_rank(&self->queue, stop) - first;
    scan_view *view = malloc(sizeof *view);
    if (!view)
        return sf_fail_memory(error);
    *view = (scan_view){
        .view = {.store = &consumer->store, .first = self->queue.starts.at[first].records},
        .scan = self,
        .references = 1};
    sf_result result =
        sf_blocks_init(&view->view.blocks, self->queue.blocks.at + first, count, error);
    if (result != SF_OK) {
        free(view);
        return result;
    }
    LIST_INSERT_HEAD(&self->views, view, link);
    consumer->view = view;
    return SF_OK;
}

/* A view that starts too early does not fit: it would keep blocks that no one needs. */
static bool fits(const sf_block_view *view, uint64_t first, uint64_t stop)
{
    return view->first <= first && first < view->first + view->blocks.index.refs[1].first &&
           stop <= view->first + view->blocks.records;
}

/* A bookmark comes from a client. One that is wrong in other ways misleads only that user's job. */
static bool is_possible(const sf_stream_spec *spec, const sf_pin_request *request)
{
    size_t files = spec->follower ? SIZE_MAX : spec->files->list.count;
    return request->bookmark.files && request->bookmark.files < files &&
           request->bookmark.records <= request->first;
}

static sf_result pin_locked(stream_consumer *consumer, sf_pin_request *request,
                            sf_block_view **view, sf_error *error)
{
    consumer->first = request->first;
    consumer->stop = request->stop;
    if (!is_possible(&consumer->stream->spec, request))
        request->bookmark = (sf_bookmark){0};
    if (consumer->scan &&
        (!suits(consumer->scan, request) || consumer->first < consumer->scan->floor))
        leave(consumer);
    if (!consumer->scan)
        SF_TRY(join(consumer, request, error));
    stream_scan *self = consumer->scan;
    uint64_t length = self->queue.end.records;
    if (self->ended)
        request->stop = sf_min(request->stop, length);
    if (consumer->view && !fits(&consumer->view->view, request->first, request->stop)) {
        unreference(consumer->view);
        consumer->view = NULL;
    }
    update_scan(self);
    consumer->pending = length < request->stop;
    if (consumer->pending) {
        sf_timer_set(consumer->store.timer, detach_laggards(consumer, request->awaited));
        return SF_PENDING;
    }
    if (length < consumer->stop && self->outcome.result != SF_OK) {
        *error = self->outcome;
        return error->result;
    }
    if (request->first >= request->stop)
        return SF_OK;
    if (!consumer->view)
        SF_TRY(make_view(consumer, request->stop, error));
    *view = &consumer->view->view;
    consumer->view->references++;
    return SF_OK;
}

/* ---- A consumer as a block store ---- */

static sf_result pin(sf_block_store *store, sf_pin_request *request, sf_block_view **view,
                     sf_error *error)
{
    stream_consumer *consumer = SF_CONTAINER_OF(store, stream_consumer, store);
    *view = NULL;
    pthread_mutex_lock(&consumer->stream->lock);
    sf_result result = pin_locked(consumer, request, view, error);
    pthread_mutex_unlock(&consumer->stream->lock);
    return result;
}

static sf_bookmark bookmark(sf_block_store *store, uint64_t record)
{
    stream_consumer *consumer = SF_CONTAINER_OF(store, stream_consumer, store);
    sf_bookmark found = {0};
    pthread_mutex_lock(&consumer->stream->lock);
    const stream_scan *scan = consumer->scan;
    for (size_t i = 0; scan && i < scan->bookmarks.count && scan->bookmarks.at[i].records <= record;
         i++)
        found = scan->bookmarks.at[i];
    pthread_mutex_unlock(&consumer->stream->lock);
    return found;
}

static void release(sf_block_view *view)
{
    scan_view *self = SF_CONTAINER_OF(view, scan_view, view);
    stream_scan *scan = self->scan;
    pthread_mutex_t *lock = scan->sink.lock;
    pthread_mutex_lock(lock);
    unreference(self);
    update_scan(scan);
    pthread_mutex_unlock(lock);
}

static void free_consumer(sf_block_store *store)
{
    stream_consumer *consumer = SF_CONTAINER_OF(store, stream_consumer, store);
    pthread_mutex_lock(&consumer->stream->lock);
    leave(consumer);
    pthread_mutex_unlock(&consumer->stream->lock);
    sf_close(&store->timer);
    free(consumer);
}

sf_result sf_stream_open_store(sf_stream *stream, sf_pool *pool, uint32_t rank, uint32_t world,
                               sf_block_store **store, sf_error *error)
{
    static const sf_block_store_ops ops = {
        .pin = pin, .bookmark = bookmark, .release = release, .free = free_consumer};
    int timer = sf_timer_open();
    if (timer < 0)
        return sf_fail_errno(error, "cannot make a reader's timer");
    stream_consumer *consumer = malloc(sizeof *consumer);
    if (!consumer) {
        sf_close(&timer);
        return sf_fail_memory(error);
    }
    *consumer = (stream_consumer){.store = {.ops = &ops, .timer = timer},
                                  .stream = stream,
                                  .pool = pool,
                                  .rank = rank,
                                  .world = world};
    *store = &consumer->store;
    return SF_OK;
}

/* ---- The stream ---- */

sf_stream *sf_stream_new(const sf_stream_spec *spec)
{
    sf_stream *stream = malloc(sizeof *stream);
    if (stream)
        *stream = (sf_stream){.spec = *spec, .lock = PTHREAD_MUTEX_INITIALIZER};
    return stream;
}

void sf_stream_end(sf_stream *stream, sf_task *done)
{
    pthread_mutex_lock(&stream->lock);
    stream->done = done;
    unlock_and_free_if_ended(stream);
}

void sf_stream_wake(sf_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    const stream_scan *each;
    LIST_FOREACH (each, &stream->scans, link)
        if (each->rounds && !each->ended)
            sf_rounds_resume(each->rounds);
    pthread_mutex_unlock(&stream->lock);
}

void sf_stream_set_limits(sf_stream *stream, uint64_t max_commands, uint64_t buffer_bytes)
{
    pthread_mutex_lock(&stream->lock);
    stream->spec.max_commands = max_commands;
    stream->spec.buffer_bytes = buffer_bytes;
    stream_scan *each;
    LIST_FOREACH (each, &stream->scans, link)
        wake_consumers(each);
    pthread_mutex_unlock(&stream->lock);
}

const sf_load_stats *sf_stream_lock_load_stats(sf_stream *stream, uint64_t *bytes)
{
    pthread_mutex_lock(&stream->lock);
    stream->snapshot = stream->past;
    *bytes = 0;
    const stream_scan *each;
    LIST_FOREACH (each, &stream->scans, link) {
        *bytes += sf_block_queue_bytes_from(&each->queue, 0);
        merge_stats(&stream->snapshot, &each->sink.load_stats);
    }
    if (!LIST_EMPTY(&stream->scans))
        stream->snapshot.time = LIST_FIRST(&stream->scans)->sink.load_stats.time;
    return &stream->snapshot;
}

void sf_stream_unlock(sf_stream *stream)
{
    pthread_mutex_unlock(&stream->lock);
}
