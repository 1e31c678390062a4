#include "stream/stream.h"

#include <stdlib.h>

#include "base/timer.h"
#include "stream/block_queue.h"

#define LEAST_LOOK_NS (10 * SF_MILLISECOND)

struct sf_tap {
    sf_stream *stream;
    sf_pool *pool;
    uint32_t rank, world;
    int alarm;
    struct sf_run *run;
    uint64_t first, stop; /* what it last asked for */
    sf_view *view;        /* its last, which may serve again */
    bool pending;
    uint64_t blocked_since, blocked_at; /* by slower taps, and the run's length then */
    struct sf_tap *next;
};

/* It goes when its loader has ended and it has no taps or views. */
typedef struct sf_run {
    sf_sink sink;
    sf_stream *stream;
    uint64_t cohort;
    sf_quota commands;
    sf_loader *loader;
    bool ended;
    sf_error outcome;

    sf_backlog backlog;
    uint64_t floor; /* no tap can have the records before it */
    sf_tap *taps;
    sf_view *views;
    sf_tap latecomers; /* among `taps` at first, to keep the start for ranks that have not come */
    uint64_t arrivals, started_ns;

    sf_task funeral;
    struct sf_run *next;
} run;

struct sf_stream {
    sf_stream_spec spec;
    pthread_mutex_t lock;
    run *runs;
    size_t unburied; /* runs, listed or not */
    sf_ledger past;  /* of the runs that have gone; it owns the tallies of the furthest */
    sf_ledger shown;
    sf_task *done;
};

/* ---- Under the lock ---- */

static sf_tap *slowest_tap(const run *self)
{
    sf_tap *slowest = self->taps;
    for (sf_tap *tap = self->taps; tap; tap = tap->next)
        if (tap->stop < slowest->stop)
            slowest = tap;
    return slowest;
}

/* Half of the buffer: the loader may hold as much again, of files whose turn has not come. */
static uint64_t room(const sf_sink *sink)
{
    const run *self = SF_OWNER(sink, const run, sink);
    uint64_t half = self->stream->spec.buffer_bytes / 2 + 1;
    return self->taps
               ? half - sf_min(half, sf_backlog_bytes_from(&self->backlog, slowest_tap(self)->stop))
               : 0;
}

static void wake_taps(run *self)
{
    bool stuck = self->ended || room(&self->sink) == 0;
    for (sf_tap *tap = self->taps; tap; tap = tap->next) {
        if (tap->pending && (stuck || tap->stop <= self->backlog.end.records)) {
            tap->pending = false;
            sf_alarm_ring(tap->alarm);
        }
    }
}

static void trim(run *self)
{
    uint64_t needed = UINT64_MAX;
    for (const sf_tap *tap = self->taps; tap; tap = tap->next)
        needed = sf_min(needed, tap->first);
    self->floor = needed;
    for (const sf_view *view = self->views; view; view = view->next)
        needed = sf_min(needed, view->first);
    sf_backlog_trim(&self->backlog, needed);
}

static void unlink_tap(run *self, const sf_tap *tap)
{
    sf_tap **link = &self->taps;
    while (*link && *link != tap)
        link = &(*link)->next;
    if (*link)
        *link = tap->next;
}

/* Adds a newer run's ledger to `sum`, and says whether its tallies are now the sum's. */
static bool combine(sf_ledger *sum, const sf_ledger *newer)
{
    sf_ledger before = *sum;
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
    if (self->taps == &self->latecomers && !self->latecomers.next)
        self->taps = NULL;
    trim(self);
    if (!self->ended)
        (self->taps ? sf_loader_resume : sf_loader_cancel)(self->loader);
    if (!self->ended || self->taps || self->views)
        return;
    run **link = &stream->runs;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    sf_ledger outdone = stream->past;
    if (combine(&stream->past, &self->sink.ledger))
        self->sink.ledger = outdone;
    sf_workers_submit(stream->spec.workers, &self->funeral);
}

static void unreference(sf_view *view)
{
    if (!view || --view->references)
        return;
    sf_view **link = &view->run->views;
    while (*link != view)
        link = &(*link)->next;
    *link = view->next;
    sf_blocks_free(&view->blocks);
    free(view);
}

static void leave(sf_tap *tap)
{
    run *left = tap->run;
    if (!left)
        return;
    unreference(tap->view);
    unlink_tap(left, tap);
    tap->view = NULL;
    tap->run = NULL;
    tend(left);
}

/* ---- A run as a sink ---- */

static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    pthread_mutex_lock(sink->lock);
    sf_result result =
        sf_backlog_allocate(&SF_OWNER(sink, run, sink)->backlog, bytes, memory, error);
    pthread_mutex_unlock(sink->lock);
    if (result == SF_LIMIT)
        sf_error_within(error, "the stream's shuffle_window and stream_buffer do not fit");
    return result;
}

static bool take(sf_sink *sink, const sf_block *block)
{
    run *self = SF_OWNER(sink, run, sink);
    if (!sf_backlog_push(&self->backlog, block))
        return false;
    trim(self);
    wake_taps(self);
    return true;
}

static void drop(sf_sink *sink, const sf_block *block)
{
    sf_backlog_recycle(&SF_OWNER(sink, run, sink)->backlog, block);
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    run *self = SF_OWNER(sink, run, sink);
    pthread_mutex_t *lock = sink->lock;
    pthread_mutex_lock(lock);
    self->ended = true;
    self->outcome = *outcome;
    if (outcome->result != SF_CANCELLED)
        self->stream->past.failure = *outcome;
    self->stream->spec.announce(self->stream->spec.context);
    sf_backlog_free_spare(&self->backlog);
    wake_taps(self);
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
    sf_ledger_free(&stream->past);
    free(stream);
    sf_workers_submit(workers, done);
}

static bool bury(sf_task *task)
{
    run *self = SF_OWNER(task, run, funeral);
    sf_stream *stream = self->stream;
    sf_loader_free(self->loader);
    sf_ledger_free(&self->sink.ledger);
    sf_backlog_free(&self->backlog);
    free(self);
    pthread_mutex_lock(&stream->lock);
    stream->unburied--;
    end_if_idle(stream);
    return false;
}

/* ---- Taps, under the lock ---- */

static sf_result start_run(const sf_tap *tap, uint64_t cohort, bool await_others, run **out,
                           sf_error *error)
{
    sf_stream *stream = tap->stream;
    const sf_stream_spec *spec = &stream->spec;
    run *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (run){
        .sink = {allocate, take, drop, room, end, .lock = &stream->lock, .eager = true},
        .stream = stream,
        .cohort = cohort,
        .backlog.pool = tap->pool,
        .taps = await_others ? &self->latecomers : NULL,
        .latecomers = {.rank = UINT32_MAX, .run = self, .first = tap->first, .stop = tap->stop},
        .started_ns = sf_now_ns(),
        .funeral = {bury, SF_URGENT, NULL},
        .next = stream->runs,
    };
    sf_quota_init(&self->commands, spec->workers, spec->max_commands);
    sf_resources shared = {spec->workers, tap->pool, &self->commands};
    sf_result result =
        sf_loader_start(&shared, &spec->recipe, spec->files, sf_workers_count(spec->workers),
                        &self->sink, &self->loader, error);
    if (result != SF_OK) {
        sf_ledger_free(&self->sink.ledger);
        free(self);
        return result;
    }
    stream->runs = *out = self;
    stream->unburied++;
    return SF_OK;
}

static bool has_rank(const run *self, uint32_t rank)
{
    for (const sf_tap *tap = self->taps; tap; tap = tap->next)
        if (tap->rank == rank)
            return true;
    return false;
}

static sf_result join(sf_tap *tap, uint64_t cohort, sf_error *error)
{
    run *found = tap->stream->runs;
    bool is_first = true;
    for (; found; found = found->next) {
        if (found->cohort != cohort || found->backlog.pool != tap->pool || !found->taps ||
            found->outcome.result != SF_OK || has_rank(found, tap->rank))
            continue;
        if (found->floor <= tap->first)
            break;
        is_first = false;
    }
    if (!found)
        SF_TRY(start_run(tap, cohort, is_first, &found, error));
    if (++found->arrivals == tap->world)
        unlink_tap(found, &found->latecomers);
    tap->run = found;
    tap->next = found->taps;
    tap->blocked_since = 0;
    found->taps = tap;
    return SF_OK;
}

/* Casts off the taps that have kept this one's trainer waiting for too long. Returns when to look
 * again: nothing says so when a trainer begins to wait. */
static uint64_t lose_patience(sf_tap *tap, bool awaited)
{
    run *self = tap->run;
    sf_stream *stream = tap->stream;
    uint64_t now = sf_now_ns(), patience = stream->spec.patience_ns;
    if (!tap->blocked_since || tap->blocked_at != self->backlog.end.records || !awaited)
        tap->blocked_since = awaited && room(&self->sink) == 0 ? now : 0;
    tap->blocked_at = self->backlog.end.records;
    while (room(&self->sink) == 0) {
        sf_tap *slowest = slowest_tap(self);
        bool is_real = slowest != &self->latecomers;
        if (is_real && !awaited)
            return now + sf_max(patience / 4, LEAST_LOOK_NS);
        uint64_t deadline = (is_real ? tap->blocked_since : self->started_ns) + patience;
        if (now < deadline)
            return deadline;
        leave(slowest);
        stream->past.left_behind += is_real;
        stream->spec.announce(stream->spec.context);
    }
    return SF_NEVER;
}

static sf_result make_view(sf_tap *tap, uint64_t stop, sf_error *error)
{
    run *self = tap->run;
    size_t first = sf_backlog_rank(&self->backlog, tap->first + 1) - 1;
    sf_view *view = malloc(sizeof *view);
    if (!view)
        return sf_fail_memory(error);
    *view = (sf_view){.first = self->backlog.starts.at[first].records, self, 1, self->views};
    sf_result result = sf_blocks_init(&view->blocks, self->backlog.blocks.at + first,
                                      sf_backlog_rank(&self->backlog, stop) - first, error);
    if (result == SF_OK)
        self->views = tap->view = view;
    else
        free(view);
    return result;
}

/* One that starts too early would keep blocks that no one needs. */
static bool fits(const sf_view *view, uint64_t first, uint64_t stop)
{
    return view->first <= first && first < view->first + view->blocks.index.refs[1].first &&
           stop <= view->first + view->blocks.records;
}

static sf_result reach(sf_tap *tap, sf_demand *demand, sf_view **view, sf_error *error)
{
    tap->first = demand->first;
    tap->stop = demand->stop;
    if (tap->run && (tap->run->cohort != demand->cohort || tap->first < tap->run->floor))
        leave(tap);
    if (!tap->run)
        SF_TRY(join(tap, demand->cohort, error));
    run *self = tap->run;
    uint64_t length = self->backlog.end.records;
    if (self->ended)
        demand->stop = sf_min(demand->stop, length);
    if (tap->view && !fits(tap->view, demand->first, demand->stop)) {
        unreference(tap->view);
        tap->view = NULL;
    }
    tend(self);
    if ((tap->pending = length < demand->stop)) {
        sf_alarm_set(tap->alarm, lose_patience(tap, demand->awaited));
        return SF_PENDING;
    }
    if (length < tap->stop && self->outcome.result != SF_OK) {
        *error = self->outcome;
        return error->result;
    }
    if (demand->first >= demand->stop)
        return SF_OK;
    if (!tap->view)
        SF_TRY(make_view(tap, demand->stop, error));
    *view = tap->view;
    tap->view->references++;
    return SF_OK;
}

/* ---- Public ---- */

sf_result sf_tap_open(sf_stream *stream, sf_pool *pool, uint32_t rank, uint32_t world, int alarm,
                      sf_tap **tap, sf_error *error)
{
    if (!(*tap = malloc(sizeof **tap)))
        return sf_fail_memory(error);
    **tap = (sf_tap){stream, pool, rank, world, alarm};
    return SF_OK;
}

void sf_tap_close(sf_tap *tap)
{
    if (!tap)
        return;
    pthread_mutex_lock(&tap->stream->lock);
    leave(tap);
    pthread_mutex_unlock(&tap->stream->lock);
    free(tap);
}

sf_result sf_tap_reach(sf_tap *tap, sf_demand *demand, sf_view **view, sf_error *error)
{
    *view = NULL;
    pthread_mutex_lock(&tap->stream->lock);
    sf_result result = reach(tap, demand, view, error);
    pthread_mutex_unlock(&tap->stream->lock);
    return result;
}

void sf_view_release(sf_view *view)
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
        wake_taps(each);
    pthread_mutex_unlock(&stream->lock);
}

const sf_ledger *sf_stream_lock_ledger(sf_stream *stream, uint64_t *bytes)
{
    pthread_mutex_lock(&stream->lock);
    stream->shown = stream->past;
    *bytes = 0;
    for (const run *each = stream->runs; each; each = each->next) {
        *bytes += sf_backlog_bytes_from(&each->backlog, 0);
        combine(&stream->shown, &each->sink.ledger);
    }
    if (stream->runs)
        stream->shown.time = stream->runs->sink.ledger.time;
    return &stream->shown;
}

void sf_stream_unlock(sf_stream *stream)
{
    pthread_mutex_unlock(&stream->lock);
}
