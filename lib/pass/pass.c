#include "pass/pass.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MOST_MAPS 4096 /* Linux allows a process 65,530 */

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
    for (size_t i = 0; i < pass->maps.count; i++)
        bytes += pass->maps.at[i].bytes;
    return bytes;
}

static void drop_records(sf_pass *pass, size_t shards)
{
    sf_blocks_free(&pass->blocks);
    pass->grouping.groups = (sf_groups){0};
    for (size_t i = 0; i < shards; i++)
        sf_shard_free(&pass->shards[i]);
    while (pass->maps.count)
        sf_map_close(&pass->maps.at[--pass->maps.count]);
}

void sf_pass_drop_records(sf_pass *pass)
{
    drop_records(pass, pass->shard_count);
}

sf_result sf_pass_replace(sf_pass *pass, const sf_block *const *blocks, size_t count,
                          sf_shard *shard, sf_error *error)
{
    sf_pass_drop_records(pass);
    sf_shard_finish(shard);
    pass->shards[0] = *shard;
    *shard = (sf_shard){shard->pool};
    return sf_blocks_init(&pass->blocks, blocks, count, error);
}

void sf_pass_free(sf_pass *pass)
{
    sf_pass_drop_records(pass);
    free(pass->shards);
    free(pass->maps.at);
    free(pass->arrived.at);
    sf_loader_free(pass->loader);
    sf_ledger_free(&pass->sink.ledger);
}

/* ---- The steps after loading, each of which goes on to the next ---- */

size_t sf_pass_lanes(const sf_pass *pass)
{
    return pass->shard_count / 2;
}

static void finish(sf_phases *steps)
{
    sf_pass *pass = SF_OWNER(steps, sf_pass, steps);
    if (pass->outcome.result == SF_OK)
        pass->outcome = steps->outcome;
    if (pass->outcome.result != SF_OK)
        sf_pass_drop_records(pass);
    sf_shard_free(&pass->grouping.scratch);
    for (size_t i = 0; i < pass->shard_count; i++)
        sf_shard_finish(&pass->shards[i]);
    pass->steps_ns = sf_now_ns() - pass->steps_ns;
    sf_workers_submit(pass->workers, pass->done);
}

static void group_by(sf_pass *pass, sf_key key, void (*then)(sf_phases *))
{
    pass->grouping.blocks = &pass->blocks;
    pass->grouping.key = key;
    pass->grouping.lasting = &pass->shards[pass->merge.shards ? sf_pass_lanes(pass) : 0];
    if (key.kind == SF_BY_NOTHING || !pass->blocks.records)
        then(&pass->steps);
    else
        sf_phases_start(&pass->steps, pass->workers, sf_pass_lanes(pass), sf_grouping_phases,
                        &pass->grouping, then);
}

static void on_merged(sf_phases *steps)
{
    sf_pass *pass = SF_OWNER(steps, sf_pass, steps);
    sf_merge_finish(&pass->merge);
    drop_records(pass, sf_pass_lanes(pass));
    pass->blocks = pass->merge.blocks;
    group_by(pass, pass->recipe.group_key, finish);
}

static void on_matched(sf_phases *steps)
{
    sf_pass *pass = SF_OWNER(steps, sf_pass, steps);
    const sf_recipe *recipe = &pass->recipe;
    sf_shard_free(&pass->grouping.scratch);
    pass->merge =
        (sf_merge){recipe->schema,      recipe->grammar.rules.dialect,      recipe->merge_size,
                   &pass->grouping,     pass->shards + sf_pass_lanes(pass), sf_pass_lanes(pass),
                   recipe->may_be_empty};
    sf_phases_start(steps, pass->workers, sf_pass_lanes(pass), sf_merge_phases, &pass->merge,
                    on_merged);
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

static void adopt(sf_sink *sink, sf_map *map)
{
    if (pass_of(sink)->maps.count < MOST_MAPS && sf_vec_push(&pass_of(sink)->maps, *map))
        *map = (sf_map){0};
}

static uint64_t room(const sf_sink *sink)
{
    return UINT64_MAX;
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    sf_pass *pass = pass_of(sink);
    pass->outcome = *outcome;
    pass->steps_ns = sf_now_ns();
    if (outcome->result == SF_OK && !pass->arrived.count)
        sf_blocks_init_empty(&pass->blocks, pass->recipe.schema, &pass->outcome);
    else if (outcome->result == SF_OK)
        sf_blocks_init(&pass->blocks, pass->arrived.at, pass->arrived.count, &pass->outcome);
    free(pass->arrived.at);
    pass->arrived.at = NULL;
    if (pass->outcome.result != SF_OK || !pass->blocks.records)
        finish(&pass->steps);
    else if (pass->recipe.merge_key.kind != SF_BY_NOTHING)
        group_by(pass, pass->recipe.merge_key, on_matched);
    else
        group_by(pass, pass->recipe.group_key, finish);
}

sf_result sf_pass_open(sf_pass *pass, const sf_resources *shared, const sf_recipe *recipe,
                       sf_error *error)
{
    size_t lanes = sf_workers_count(shared->workers);
    if (!(pass->shards = calloc(2 * lanes, sizeof *pass->shards)))
        return sf_fail_memory(error);
    for (; pass->shard_count < 2 * lanes; pass->shard_count++)
        pass->shards[pass->shard_count].pool = shared->pool;
    pass->sink = (sf_sink){allocate, take, drop, room, end, adopt, .lock = &pass->lock};
    pass->grouping.scratch.pool = shared->pool;
    pass->recipe = *recipe;
    pass->workers = shared->workers;
    return SF_OK;
}

void sf_pass_close(sf_pass *pass, sf_task *done)
{
    pass->done = done;
    end(&pass->sink, &(sf_error){SF_OK});
}

sf_result sf_pass_start(sf_pass *pass, const sf_resources *shared, const sf_recipe *recipe,
                        const sf_files *files, sf_task *done, sf_error *error)
{
    SF_TRY(sf_pass_open(pass, shared, recipe, error));
    if (!files->list.count) {
        sf_pass_close(pass, done);
        return SF_OK;
    }
    pass->done = done;
    pthread_mutex_lock(&pass->lock);
    sf_result result = sf_loader_start(shared, recipe, files, sf_pass_lanes(pass), &pass->sink,
                                       &pass->loader, error);
    pthread_mutex_unlock(&pass->lock);
    return result;
}

void sf_pass_stop(sf_pass *pass)
{
    sf_phases_cancel(&pass->steps);
    pthread_mutex_lock(&pass->lock);
    if (pass->loader)
        sf_loader_cancel(pass->loader);
    pthread_mutex_unlock(&pass->lock);
}
