#include "pass_keys.h"

#include <inttypes.h>

#include "log.h"
#include "passes.h"

static void on_sought(errand *trip)
{
    pass *source = SF_OWNER(trip, pass, keys.errand);
    pass_keys *self = &source->keys;
    const sf_error *outcome = &self->phases.outcome;
    self->seconds = sf_seconds_since(self->started_ns);
    self->state = outcome->result == SF_OK ? KEYS_FOUND : KEYS_FAILED;
    if (outcome->result != SF_OK && outcome->result != SF_CANCELLED)
        log_error("dataset '%s': the keys of pass %" PRIu64 " were not found: %s",
                  source->dataset->name, source->id, outcome->message);
}

static void come_home(sf_phases *phases)
{
    pass_keys *self = SF_OWNER(phases, pass_keys, phases);
    sf_key_search_finish(&self->search);
    if (phases->outcome.result != SF_OK)
        sf_keys_free(&self->search.keys);
    sf_workers_submit(phases->workers, &self->errand.task);
}

static void seek(pass *source)
{
    daemon_state *daemon = source->daemon;
    const sf_keyed *keyed = &source->dataset->keyed;
    pass_keys *self = &source->keys;
    size_t lanes = sf_workers_count(daemon->workers);
    *self = (pass_keys){KEYS_SOUGHT,
                        {source->chunk.whole ? sf_keys_of_chunk(&source->chunk.both, keyed)
                                             : sf_keys_of_records(&source->contents.blocks, keyed),
                         {daemon->pool, &keyed->padding, keyed->shards, lanes}},
                        .started_ns = sf_now_ns()};
    errand_prepare(&self->errand, &daemon->mailbox, NULL, on_sought);
    sf_phases_start(&self->phases, daemon->workers, lanes, sf_key_phases, &self->search, come_home);
}

sf_result pass_keys_get(pass *source, const sf_keys **keys, sf_error *error)
{
    pass_keys *self = &source->keys;
    SF_TRY(pass_outcome(source, error));
    if (source->stream)
        return sf_fail(error, SF_INVALID, "a stream has no pass keys: they need the mode memory");
    if (self->state == KEYS_FAILED) {
        self->state = KEYS_UNSOUGHT;
        *error = self->phases.outcome;
        return error->result;
    }
    if (self->state == KEYS_UNSOUGHT)
        seek(source);
    *keys = &self->search.keys;
    return self->state == KEYS_FOUND ? SF_OK
                                     : sf_fail(error, SF_PENDING, "the keys are being found");
}
