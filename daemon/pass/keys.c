#include "daemon/pass/keys.h"

#include <inttypes.h>

#include "daemon/core/log.h"
#include "daemon/pass/pass.h"

static void seek(pass *source, sf_pool *pool, size_t threads, void (*then)(pass *));

/* Each lane that scans a chunk draws whole batches, whose size nothing tells beforehand. */
static bool may_fit_in_one_lane(const pass *source)
{
    const pass_keys *self = &source->keys;
    return source->chunk.whole && self->phases.outcome.result == SF_LIMIT &&
           self->search.key_counter.lanes > 1;
}

static void on_sought(async_work *trip)
{
    pass *source = SF_CONTAINER_OF(trip, pass, keys.async_work);
    pass_keys *self = &source->keys;
    const sf_error *outcome = &self->phases.outcome;
    if (may_fit_in_one_lane(source)) {
        seek(source, self->pool, 1, self->then);
        return;
    }
    self->seconds = sf_seconds_since(self->started_ns);
    self->state = outcome->result == SF_OK ? KEYS_FOUND : KEYS_FAILED;
    if (self->then) {
        source->error = *outcome;
        if (outcome->result != SF_OK && outcome->result != SF_CANCELLED)
            sf_error_within(&source->error, "finding its keys");
        self->then(source);
        return;
    }
    self->failure = *outcome;
    if (outcome->result != SF_OK && outcome->result != SF_CANCELLED)
        log_error("dataset '%s': the keys of pass %" PRIu64 " were not found: %s",
                  source->dataset->name, source->id, outcome->message);
}

static void come_home(sf_phases *phases)
{
    pass_keys *self = SF_CONTAINER_OF(phases, pass_keys, phases);
    sf_key_search_finish(&self->search);
    if (phases->outcome.result != SF_OK)
        sf_keys_free(&self->search.keys);
    if (phases->outcome.result != SF_OK && self->then)
        sf_memory_pass_drop_records(&SF_CONTAINER_OF(self, pass, keys)->contents);
    sf_workers_submit(phases->workers, &self->async_work.task);
}

static void seek(pass *source, sf_pool *pool, size_t threads, void (*then)(pass *))
{
    daemon_state *daemon = source->daemon;
    const sf_key_fields *key_fields = &source->dataset->key_fields;
    pass_keys *self = &source->keys;
    sf_key_source ids = source->chunk.whole
                            ? sf_keys_of_chunk(&source->chunk.both, key_fields)
                            : sf_keys_of_records(&source->contents.blocks, key_fields);
    size_t lanes = sf_key_counter_lanes(pool, sf_min(threads, ids.parts));
    *self = (pass_keys){.state = KEYS_SOUGHT,
                        .pool = pool,
                        .search = {ids, {pool, &key_fields->padding, key_fields->shards, lanes}},
                        .started_ns = sf_now_ns(),
                        .failure = self->failure,
                        .then = then};
    async_work_prepare(&self->async_work, &daemon->completion_queue, NULL, on_sought);
    sf_phases_start(&self->phases, daemon->workers, lanes, sf_key_phases, &self->search, come_home);
}

void pass_keys_load(pass *source, void (*then)(pass *))
{
    seek(source, source->daemon->pool, sf_workers_count(source->daemon->workers), then);
}

sf_result pass_keys_get(pass *source, sf_pool *pool, const sf_keys **keys, sf_error *error)
{
    pass_keys *self = &source->keys;
    SF_TRY(pass_outcome(source, error));
    if (source->stream)
        return sf_fail(error, SF_INVALID, "a stream has no pass keys: they need the mode memory");
    if (self->state == KEYS_FAILED && self->pool == pool) {
        self->state = KEYS_UNSOUGHT;
        *error = self->failure;
        return error->result;
    }
    if (self->state == KEYS_UNSOUGHT || self->state == KEYS_FAILED)
        seek(source, pool, sf_workers_count(source->daemon->workers), NULL);
    *keys = &self->search.keys;
    return self->state == KEYS_FOUND ? SF_OK
                                     : sf_fail(error, SF_PENDING, "the keys are being found");
}
