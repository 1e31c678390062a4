#include "pass/memory_pass.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/sigbus.h"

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
        bytes += pass->maps.at[i]->bytes;
    return bytes;
}

sf_result sf_pass_check_maps(const sf_pass *pass, sf_error *error)
{
    for (size_t i = 0; i < pass->maps.count; i++)
        if (pass->maps.at[i]->is_lost)
            return sf_fail_unmapped(error);
    return SF_OK;
}

static void drop_records(sf_pass *pass, size_t shards)
{
    sf_blocks_free(&pass->blocks);
    pass->grouping.groups = (sf_groups){0};
    for (size_t i = 0; i < shards; i++)
        sf_shard_free(&pass->shards[i]);
    while (pass->maps.count)
        sf_map_close(pass->maps.at[--pass->maps.count]);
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
    size_t lanes = sf_merge_lanes(pass->shards->pool, sf_pass_lanes(pass));
    pass->merge = (sf_merge){.schema = recipe->schema,
                             .dialect = recipe->grammar.rules.dialect,
                             .size = recipe->merge_size,
                             .source = &pass->grouping,
                             .shards = pass->shards + sf_pass_lanes(pass),
                             .lane_count = lanes,
                             .may_be_empty = recipe->may_be_empty};
    sf_phases_start(steps, pass->workers, lanes, sf_merge_phases, &pass->merge, on_merged);
}

/* ---- As a sink ---- */

static sf_pass *pass_of(sf_sink *sink)
{
    return SF_OWNER(sink, sf_pass, sink);
}

/* Each lane has a shard, so that no two fault in one huge page. Their unused ends must not make a
 * pass fail that would fit, so at the first refusal those are given back. */
static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    sf_pass *pass = pass_of(sink);
    pthread_mutex_lock(&pass->shards_lock);
    sf_shard *shard = &pass->shards[pass->is_tight ? 0 : lane];
    sf_result result = sf_shard_allocate(shard, bytes, memory, error);
    if (result == SF_LIMIT && !pass->is_tight) {
        pass->is_tight = true;
        for (size_t i = 0; i < pass->shard_count; i++)
            sf_shard_finish(&pass->shards[i]);
        result = sf_shard_allocate(&pass->shards[0], bytes, memory, error);
    }
    pthread_mutex_unlock(&pass->shards_lock);
    return result;
}

static bool take(sf_sink *sink, const sf_block *block)
{
    return sf_vec_push(&pass_of(sink)->arrived, block);
}

/* The block of a failed attempt stays in its arena until the pass goes. */
static void drop(sf_sink *sink, const sf_block *block)
{
}

static void adopt(sf_sink *sink, sf_map **map)
{
    if (sf_vec_push(&pass_of(sink)->maps, *map))
        *map = NULL;
}

static uint64_t room(const sf_sink *sink)
{
    return UINT64_MAX;
}

static sf_result index_blocks(void *context, sf_error *error)
{
    sf_pass *pass = context;
    if (!pass->arrived.count)
        return sf_blocks_init_empty(&pass->blocks, pass->recipe.schema, error);
    return sf_blocks_init(&pass->blocks, pass->arrived.at, pass->arrived.count, error);
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    sf_pass *pass = pass_of(sink);
    pass->outcome = *outcome;
    pass->steps_ns = sf_now_ns();
    if (outcome->result == SF_OK)
        sf_guarded(index_blocks, pass, &pass->outcome);
    for (size_t i = 0; i < pass->shard_count; i++)
        sf_shard_finish(&pass->shards[i]);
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
    pthread_mutex_init(&pass->shards_lock, NULL);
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
