#include "load/decoders.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define IDLE_NS (60 * SF_SECOND)

/* No charge is made under the lock, since the pool may call `reclaim`. */
struct sf_decoders {
    sf_pool *pool;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, sf_decoder) idle; /* the oldest first */
    pthread_t reaper;              /* started with the first that is idle */
    bool has_reaper, is_stopping;
};

static bool close_oldest(void *context)
{
    sf_decoders *self = context;
    pthread_mutex_lock(&self->lock);
    sf_decoder *oldest = TAILQ_FIRST(&self->idle);
    if (oldest)
        TAILQ_REMOVE(&self->idle, oldest, link);
    pthread_mutex_unlock(&self->lock);
    sf_decoder_close(oldest);
    return oldest != NULL;
}

static void *reap(void *context)
{
    sf_decoders *self = context;
    pthread_mutex_lock(&self->lock);
    while (!self->is_stopping) {
        const sf_decoder *oldest = TAILQ_FIRST(&self->idle);
        uint64_t due = oldest ? oldest->idle_since + IDLE_NS : SF_NEVER;
        if (!oldest) {
            pthread_cond_wait(&self->changed, &self->lock);
        } else if (sf_now_ns() < due) {
            struct timespec when = {.tv_sec = (time_t)(due / SF_SECOND) + 1};
            pthread_cond_timedwait(&self->changed, &self->lock, &when);
        } else {
            pthread_mutex_unlock(&self->lock);
            close_oldest(self);
            pthread_mutex_lock(&self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

sf_decoders *sf_decoders_new(sf_pool *pool)
{
    sf_decoders *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (sf_decoders){.pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &monotonic);
    TAILQ_INIT(&self->idle);
    sf_pool_set_reclaimer(pool, close_oldest, self);
    return self;
}

void sf_decoders_free(sf_decoders *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (self->has_reaper)
        pthread_join(self->reaper, NULL);
    while (close_oldest(self))
        continue;
    sf_pool_set_reclaimer(self->pool, NULL, NULL);
    pthread_cond_destroy(&self->changed);
    free(self);
}

static bool runs(const sf_decoder *decoder, const char *python, const char *directory)
{
    return strcmp(decoder->python ? decoder->python : "", python ? python : "") == 0 &&
           strcmp(decoder->directory, directory) == 0;
}

static bool is_affordable(const sf_decoders *self, sf_pool *pool, const sf_decoder *idle)
{
    return sf_decoder_is_affordable(self->pool, idle ? 0 : SF_DECODER_BYTES) &&
           (pool == self->pool ||
            sf_decoder_is_affordable(pool, idle ? idle->charged : SF_DECODER_BYTES));
}

sf_result sf_decoders_take(sf_decoders *self, const char *python, const char *directory,
                           sf_pool *pool, bool is_needed, sf_decoder **out, sf_error *error)
{
    sf_decoder *newest = NULL, *each;
    pthread_mutex_lock(&self->lock);
    TAILQ_FOREACH (each, &self->idle, link)
        newest = runs(each, python, directory) ? each : newest;
    bool may_take = is_needed || is_affordable(self, pool, newest);
    if (may_take && newest)
        TAILQ_REMOVE(&self->idle, newest, link);
    pthread_mutex_unlock(&self->lock);
    if (!may_take)
        return sf_fail(error, SF_LIMIT, "there is no memory to spare for another decoder");

    if (newest && !sf_decoder_is_alive(newest)) {
        sf_decoder_close(newest);
        newest = NULL;
    }
    sf_result result = newest ? sf_decoder_move(newest, pool, error)
                              : sf_decoder_start(python, directory, pool, &newest, error);
    if (result == SF_OK)
        *out = newest;
    else
        sf_decoder_close(newest);
    return result;
}

void sf_decoders_give_back(sf_decoders *self, sf_decoder *decoder)
{
    sf_error ignored;
    bool is_kept =
        decoder && !decoder->is_busy && sf_decoder_move(decoder, self->pool, &ignored) == SF_OK;
    if (is_kept) {
        pthread_mutex_lock(&self->lock);
        self->has_reaper = self->has_reaper || sf_thread_start(&self->reaper, reap, self) == 0;
        is_kept = self->has_reaper;
        decoder->idle_since = sf_now_ns();
        if (TAILQ_EMPTY(&self->idle))
            pthread_cond_signal(&self->changed);
        if (is_kept)
            TAILQ_INSERT_TAIL(&self->idle, decoder, link);
        pthread_mutex_unlock(&self->lock);
    }
    if (!is_kept)
        sf_decoder_close(decoder);
}
