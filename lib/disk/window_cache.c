#include "disk/window_cache.h"

#include <inttypes.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "base/timer.h"

#define RETRY_NS (2 * SF_MILLISECOND)

enum {
    SPARE_FRACTION = 32 /* is added to a window's memory, so that the next one fits it too */
};

typedef struct {
    uint64_t spec, epoch, number; /* the first is a hash */
} window_key;

struct sf_window {
    sf_window_cache *cache;
    window_key key;
    size_t references; /* of readers, batches and its own read */
    size_t readers;    /* that are in it, or are waiting to be */
    size_t next_for;   /* readers that have it as their `ahead` */
    bool is_read;      /* with the outcome of its phases */
    bool is_stale;     /* no reader may take it up */
    bool may_fit_later;
    sf_window_read read;
    sf_task start;
    sf_phases phases;
    sf_region memory;
    LIST_ENTRY(sf_window) link;
};

struct sf_window_reader {
    sf_window_cache *cache;
    sf_window_spec spec;
    uint64_t digest;
    SF_VEC(sf_window *) inside;
    sf_window *ahead;
    bool is_waiting;
    LIST_ENTRY(sf_window_reader) link;
};

struct sf_window_cache {
    pthread_mutex_t lock;
    sf_workers *workers;
    const sf_block *layout;
    LIST_HEAD(, sf_window) windows;
    LIST_HEAD(, sf_window_reader) readers;
    sf_region spare; /* of the last window to go: fresh pages cost more than reading into them */
    uint64_t reads;
    sf_workers *then;
    sf_task *done;
};

/* ---- Under the lock ---- */

static void unreference(sf_window *self)
{
    sf_window_cache *cache = self->cache;
    if (--self->references == 1 && !self->is_read) {
        self->is_stale = true;
        sf_phases_cancel(&self->phases);
    }
    if (self->references)
        return;
    const sf_window_reader *heir = LIST_FIRST(&cache->readers);
    while (heir && heir->spec.pool != self->read.pool)
        heir = LIST_NEXT(heir, link);
    if (heir && self->memory.at) {
        sf_region_free(&cache->spare);
        cache->spare = self->memory;
    } else {
        sf_region_free(&self->memory);
    }
    sf_blocks_free(&self->read.blocks);
    LIST_REMOVE(self, link);
    free(self);
}

static void drop_ahead(sf_window_reader *reader)
{
    if (!reader->ahead)
        return;
    reader->ahead->next_for--;
    unreference(reader->ahead);
    reader->ahead = NULL;
}

/* Leaves all but the reader's last `kept` windows. */
static void leave(sf_window_reader *reader, size_t kept)
{
    size_t gone = reader->inside.count - kept;
    for (size_t i = 0; i < gone; i++) {
        reader->inside.at[i]->readers--;
        unreference(reader->inside.at[i]);
    }
    for (size_t i = 0; i < kept; i++)
        reader->inside.at[i] = reader->inside.at[gone + i];
    reader->inside.count = kept;
}

/* Reading ahead must leave room for rings to grow, and gives way to a window that is needed. */
static sf_result take_memory(sf_window *self, size_t bytes, sf_error *error)
{
    sf_window_cache *cache = self->cache;
    sf_pool *pool = self->read.pool;
    if (cache->spare.pool == pool && bytes <= cache->spare.bytes &&
        bytes > cache->spare.bytes / 2) {
        self->memory = cache->spare;
        cache->spare = (sf_region){0};
        return SF_OK;
    }
    sf_region_free(&cache->spare);
    bytes += bytes / SPARE_FRACTION;
    self->may_fit_later = !self->readers;
    if (!self->readers && sf_pool_room(pool) < bytes + bytes / 4)
        return sf_fail(error, SF_LIMIT, "there is no room to read ahead");
    if (sf_region_allocate(&self->memory, pool, SF_STREAMS, bytes, error) == SF_OK)
        return SF_OK;
    sf_window_reader *reader;
    LIST_FOREACH (reader, &cache->readers, link)
        if (self->readers && reader->ahead != self)
            drop_ahead(reader);
    sf_region_free(&cache->spare);
    const sf_window *other;
    LIST_FOREACH (other, &cache->windows, link)
        self->may_fit_later |= other->memory.at && !other->readers;
    sf_result result = sf_region_allocate(&self->memory, pool, SF_STREAMS, bytes, error);
    if (result == SF_LIMIT)
        sf_error_within(error,
                        "a reader needs two windows, and one of %" PRIu64
                        " records takes %s: set a "
                        "lower shuffle_window",
                        self->read.plan.order.size, sf_format_size(bytes).text);
    return result;
}

static bool has_key(const sf_window *self, window_key key)
{
    return self && memcmp(&self->key, &key, sizeof key) == 0;
}

/* ---- A window's read ---- */

static void unlock_and_free_if_ended(sf_window_cache *self)
{
    sf_task *done = LIST_EMPTY(&self->windows) ? self->done : NULL;
    pthread_mutex_unlock(&self->lock);
    if (!done)
        return;
    sf_workers *then = self->then;
    free(self);
    sf_workers_submit(then, done);
}

static sf_result allocate(sf_window_read *read, size_t bytes, char **memory, sf_error *error)
{
    sf_window *self = SF_CONTAINER_OF(read, sf_window, read);
    pthread_mutex_lock(&self->cache->lock);
    sf_result result = take_memory(self, bytes, error);
    *memory = self->memory.at;
    pthread_mutex_unlock(&self->cache->lock);
    return result;
}

static void on_read(sf_phases *phases)
{
    sf_window *self = SF_CONTAINER_OF(phases, sf_window, phases);
    sf_window_cache *cache = self->cache;
    sf_window_read_finish(&self->read);
    pthread_mutex_lock(&cache->lock);
    self->is_read = true;
    self->may_fit_later =
        phases->outcome.result == SF_LIMIT && (self->may_fit_later || !self->readers);
    cache->reads += phases->outcome.result == SF_OK;
    const sf_window_reader *reader;
    LIST_FOREACH (reader, &cache->readers, link)
        if (reader->is_waiting)
            sf_timer_fire(reader->spec.timer);
    unreference(self);
    unlock_and_free_if_ended(cache);
}

static bool start_read(sf_task *task)
{
    sf_window *self = SF_CONTAINER_OF(task, sf_window, start);
    sf_phases_start(&self->phases, self->cache->workers, self->read.lanes, sf_window_read_phases,
                    &self->read, on_read);
    return false;
}

/* Under the lock. NULL if memory ran out. */
static sf_window *take_window(const sf_window_reader *reader, window_key key)
{
    sf_window_cache *cache = reader->cache;
    sf_window *self = LIST_FIRST(&cache->windows);
    while (self && (self->is_stale || !has_key(self, key)))
        self = LIST_NEXT(self, link);
    if (!self && (self = malloc(sizeof *self))) {
        const sf_window_spec *spec = &reader->spec;
        *self =
            (sf_window){.cache = cache,
                        .key = key,
                        .references = 1,
                        .read = {.rows = spec->rows,
                                 .plan = sf_slice_order_window(spec->order, key.epoch, key.number),
                                 .layout = cache->layout,
                                 .is_numbered = spec->is_numbered,
                                 .pool = spec->pool,
                                 .lanes = sf_workers_count(cache->workers),
                                 .allocate = allocate},
                        .start = {.run = start_read, .priority = SF_URGENT}};
        LIST_INSERT_HEAD(&cache->windows, self, link);
        sf_workers_submit(cache->workers, &self->start);
    }
    if (self)
        self->references++;
    return self;
}

/* ---- Readers, under the lock ---- */

/* Unshuffled, all epochs are alike. */
static window_key key_of(const sf_window_reader *reader, uint64_t epoch, uint64_t number)
{
    return (window_key){reader->digest, reader->spec.order->shuffle ? epoch : 0, number};
}

static sf_result enter(sf_window_reader *reader, sf_window_request request, sf_error *error)
{
    uint64_t windows = sf_slice_order_windows(reader->spec.order);
    if (!sf_vec_reserve(&reader->inside, request.count))
        return sf_fail_memory(error);
    for (size_t i = 0; i < request.count; i++) {
        sf_window *entered =
            take_window(reader, key_of(reader, request.epoch, (request.first + i) % windows));
        if (!entered)
            return sf_fail_memory(error);
        entered->readers++;
        reader->inside.at[reader->inside.count++] = entered;
    }
    leave(reader, request.count);
    return SF_OK;
}

static bool has_one_behind(const sf_window_reader *reader)
{
    const sf_window *each;
    LIST_FOREACH (each, &reader->cache->windows, link) {
        size_t i = 0;
        while (i < reader->inside.count && reader->inside.at[i] != each)
            i++;
        if (each->key.spec == reader->digest && !each->next_for && i == reader->inside.count)
            return true;
    }
    return false;
}

/* A wrong guess at the next epoch costs only its first window. */
static window_key key_after(const sf_window_reader *reader, sf_window_request request)
{
    uint64_t windows = sf_slice_order_windows(reader->spec.order),
             next = request.first + request.count;
    return next < windows ? key_of(reader, request.epoch, next)
                          : key_of(reader, request.epoch + 1, 0);
}

static sf_result await_windows(sf_window_reader *reader, sf_error *error)
{
    uint64_t deadline = SF_NEVER;
    reader->is_waiting = false;
    for (size_t i = 0; i < reader->inside.count; i++) {
        sf_window *each = reader->inside.at[i];
        each->is_stale |= each->is_read && each->phases.outcome.result != SF_OK;
        reader->is_waiting |= !each->is_read || each->may_fit_later;
        if (each->is_read && each->may_fit_later)
            deadline = sf_now_ns() + RETRY_NS;
        else if (each->is_read && each->is_stale)
            return (*error = each->phases.outcome).result;
    }
    if (reader->is_waiting)
        sf_timer_set(reader->spec.timer, deadline);
    return reader->is_waiting ? SF_PENDING : SF_OK;
}

static sf_result pin_locked(sf_window_reader *reader, sf_window_request request,
                            sf_window **windows, sf_error *error)
{
    SF_TRY(enter(reader, request, error));
    window_key next = key_after(reader, request);
    if (!has_key(reader->ahead, next))
        drop_ahead(reader);
    SF_TRY(await_windows(reader, error));
    if (!reader->ahead && (request.is_well_inside || !has_one_behind(reader)) &&
        (reader->ahead = take_window(reader, next)))
        reader->ahead->next_for++;
    for (size_t i = 0; i < request.count; i++)
        (windows[i] = reader->inside.at[i])->references++;
    return SF_OK;
}

/* ---- Public ---- */

sf_result sf_window_reader_pin(sf_window_reader *reader, sf_window_request request,
                               sf_window **windows, sf_error *error)
{
    pthread_mutex_lock(&reader->cache->lock);
    sf_result result = pin_locked(reader, request, windows, error);
    pthread_mutex_unlock(&reader->cache->lock);
    return result;
}

void sf_window_reader_leave(sf_window_reader *reader)
{
    pthread_mutex_lock(&reader->cache->lock);
    leave(reader, 0);
    pthread_mutex_unlock(&reader->cache->lock);
}

void sf_windows_unpin(sf_window *const *windows, size_t count)
{
    sf_window_cache *cache = windows[0]->cache;
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < count; i++)
        unreference(windows[i]);
    pthread_mutex_unlock(&cache->lock);
}

const sf_window_read *sf_window_contents(const sf_window *window)
{
    return &window->read;
}

sf_window_reader *sf_window_reader_open(sf_window_cache *cache, const sf_window_spec *spec)
{
    const sf_slice_order *order = spec->order;
    uint64_t terms[] = {spec->rows.split,    (uintptr_t)spec->rows.listed,
                        spec->is_numbered,   (uintptr_t)spec->pool,
                        order->shuffle,      order->shuffle ? order->seed : 0,
                        order->parts->first, order->parts[order->part_count].first};
    sf_window_reader *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self =
        (sf_window_reader){.cache = cache, .spec = *spec, .digest = XXH64(terms, sizeof terms, 0)};
    pthread_mutex_lock(&cache->lock);
    LIST_INSERT_HEAD(&cache->readers, self, link);
    pthread_mutex_unlock(&cache->lock);
    return self;
}

void sf_window_reader_close(sf_window_reader *self)
{
    sf_window_cache *cache = self->cache;
    pthread_mutex_lock(&cache->lock);
    LIST_REMOVE(self, link);
    leave(self, 0);
    drop_ahead(self);
    sf_region_free(&cache->spare);
    pthread_mutex_unlock(&cache->lock);
    free(self->inside.at);
    free(self);
}

sf_window_cache *sf_window_cache_new(sf_workers *workers, const sf_block *layout)
{
    sf_window_cache *self = malloc(sizeof *self);
    if (self)
        *self = (sf_window_cache){
            .lock = PTHREAD_MUTEX_INITIALIZER, .workers = workers, .layout = layout};
    return self;
}

void sf_window_cache_end(sf_window_cache *self, sf_workers *then, sf_task *done)
{
    pthread_mutex_lock(&self->lock);
    self->then = then;
    self->done = done;
    unlock_and_free_if_ended(self);
}

sf_window_counts sf_window_cache_counts(sf_window_cache *self)
{
    pthread_mutex_lock(&self->lock);
    sf_window_counts counts = {self->reads, self->spare.charged};
    const sf_window *each;
    LIST_FOREACH (each, &self->windows, link)
        counts.bytes += each->memory.charged;
    pthread_mutex_unlock(&self->lock);
    return counts;
}
