#include "pass/pass.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t sf_pass_fingerprint(const sf_pass *pass)
{
    const uint32_t *fields = pass->blocks.layout->fields;
    uint64_t facts[] = {pass->blocks.digest, pass->blocks.records, fields[SF_IDS],
                        fields[SF_FLOATS], fields[SF_TEXT]};
    return XXH64(facts, sizeof facts, SF_FINGERPRINT_VERSION);
}

uint64_t sf_pass_bytes(const sf_pass *pass)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pass->shard_count; i++)
        bytes += pass->shards[i].bytes;
    return bytes;
}

static void drop_records(sf_pass *pass)
{
    sf_blocks_free(&pass->blocks);
    for (size_t i = 0; i < pass->shard_count; i++)
        sf_shard_free(&pass->shards[i]);
}

void sf_pass_free(sf_pass *pass)
{
    drop_records(pass);
    free(pass->shards);
    sf_loader_free(pass->loader);
    sf_ledger_free(&pass->sink.ledger);
}

/* ---- As a sink ---- */

static sf_pass *pass_of(sf_sink *sink)
{
    return SF_OWNER(sink, sf_pass, sink);
}

static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    return sf_shard_allocate(&pass_of(sink)->shards[lane], bytes, memory, error);
}

static bool take(sf_sink *sink, const sf_block *block)
{
    return sf_vec_push(&pass_of(sink)->arrived, block);
}

/* The block of a failed attempt stays in its arena until the pass goes. */
static void drop(sf_sink *sink, const sf_block *block)
{
}

static uint64_t room(const sf_sink *sink)
{
    return UINT64_MAX;
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    sf_pass *pass = pass_of(sink);
    pass->outcome = *outcome;
    if (outcome->result != SF_OK || sf_blocks_init(&pass->blocks, pass->arrived.at,
                                                   pass->arrived.count, &pass->outcome) != SF_OK)
        drop_records(pass);
    for (size_t i = 0; i < pass->shard_count; i++)
        sf_shard_finish(&pass->shards[i]);
    free(pass->arrived.at);
    sf_workers_submit(pass->workers, pass->done);
}

sf_result sf_pass_start(sf_pass *pass, const sf_resources *shared, const sf_recipe *recipe,
                        const sf_files *files, sf_task *done, sf_error *error)
{
    size_t lanes = sf_workers_count(shared->workers);
    if (!(pass->shards = calloc(lanes, sizeof *pass->shards)))
        return sf_fail_memory(error);
    for (; pass->shard_count < lanes; pass->shard_count++)
        pass->shards[pass->shard_count].pool = shared->pool;
    pass->sink = (sf_sink){allocate, take, drop, room, end, .lock = &pass->lock};
    pass->workers = shared->workers;
    pass->done = done;
    pthread_mutex_lock(&pass->lock);
    sf_result result =
        sf_loader_start(shared, recipe, files, lanes, &pass->sink, &pass->loader, error);
    pthread_mutex_unlock(&pass->lock);
    return result;
}

void sf_pass_stop(sf_pass *pass)
{
    pthread_mutex_lock(&pass->lock);
    if (pass->loader)
        sf_loader_cancel(pass->loader);
    pthread_mutex_unlock(&pass->lock);
}
