#include "daemon/pass/key_search.h"

#include "base/clock.h"

static void run(key_search *self, size_t threads);

static void on_done(async_work *work)
{
    key_search *self = SF_CONTAINER_OF(work, key_search, work);
    sf_result result = self->phases.outcome.result;
    if (result == SF_LIMIT && self->scan.lanes_take_memory && self->lanes > 1) {
        run(self, 1);
        return;
    }
    self->seconds = sf_seconds_since(self->started_ns);
    self->state = result == SF_OK ? KEYS_FOUND : KEYS_FAILED;
    self->done(self);
}

static void on_phases_done(sf_phases *phases)
{
    key_search *self = SF_CONTAINER_OF(phases, key_search, phases);
    sf_key_search_finish(&self->search);
    if (phases->outcome.result != SF_OK)
        sf_keys_free(&self->search.keys);
    sf_workers_submit(phases->workers, &self->work.task);
}

static void run(key_search *self, size_t threads)
{
    self->started_ns = sf_now_ns();
    self->lanes = sf_key_counter_lanes(self->pool, sf_min(threads, self->scan.source.parts));
    sf_key_counter counter =
        sf_key_counter_of(self->pool, &self->fields->padding, self->fields->shards, self->lanes);
    self->search = sf_key_search_of(self->scan.source, counter);
    self->phases = (sf_phases){0};
    async_work_prepare(&self->work, &self->daemon->completion_queue, NULL, on_done);
    sf_phases_start(&self->phases, self->daemon->workers, self->lanes, sf_key_phases, &self->search,
                    on_phases_done);
}

void key_search_start(key_search *self, daemon_context *daemon, key_scan scan,
                      const sf_key_fields *fields, sf_pool *pool, void (*done)(key_search *))
{
    *self = (key_search){.state = KEYS_SEARCHING,
                         .pool = pool,
                         .last_failure = self->last_failure,
                         .daemon = daemon,
                         .scan = scan,
                         .fields = fields,
                         .done = done};
    run(self, sf_workers_count(daemon->workers));
}

void key_search_cancel(key_search *self)
{
    if (self->state == KEYS_SEARCHING)
        sf_phases_cancel(&self->phases);
}

const sf_keys *key_search_result(const key_search *self)
{
    return self->state == KEYS_FOUND ? &self->search.keys : NULL;
}

void key_search_free(key_search *self)
{
    sf_keys_free(&self->search.keys);
}
