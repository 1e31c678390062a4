#include "pass/memory_pass.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/sigbus.h"

uint64_t sf_memory_pass_fingerprint(const sf_memory_pass *pass)
{
    const uint32_t *fields = pass->blocks.layout->fields;
    uint64_t facts[] = {pass->blocks.digest, pass->blocks.records, fields[SF_IDS],
                        fields[SF_FLOATS], fields[SF_TEXT]};
    return XXH64(facts, sizeof facts, SF_FINGERPRINT_VERSION);
}

uint64_t sf_memory_pass_bytes(const sf_memory_pass *pass)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pass->arena_list_count; i++)
        bytes += pass->arena_lists[i].bytes;
    for (size_t i = 0; i < pass->maps.count; i++)
        bytes += pass->maps.at[i]->bytes;
    return bytes;
}

sf_result sf_memory_pass_check_maps(const sf_memory_pass *pass, sf_error *error)
{
    for (size_t i = 0; i < pass->maps.count; i++)
        if (pass->maps.at[i]->is_lost)
            return sf_fail_unmapped(error);
    return SF_OK;
}

static void drop_records(sf_memory_pass *pass, size_t arena_lists)
{
    sf_blocks_free(&pass->blocks);
    pass->grouping.groups = (sf_groups){0};
    for (size_t i = 0; i < arena_lists; i++)
        sf_arena_list_free(&pass->arena_lists[i]);
    while (pass->maps.count)
        sf_mapped_file_close(pass->maps.at[--pass->maps.count]);
}

void sf_memory_pass_drop_records(sf_memory_pass *pass)
{
    drop_records(pass, pass->arena_list_count);
}

sf_result sf_memory_pass_replace(sf_memory_pass *pass, const sf_block *const *blocks, size_t count,
                                 sf_arena_list *arena_list, sf_error *error)
{
    sf_memory_pass_drop_records(pass);
    sf_arena_list_finish(arena_list);
    pass->arena_lists[0] = *arena_list;
    *arena_list = (sf_arena_list){arena_list->pool};
    return sf_blocks_init(&pass->blocks, blocks, count, error);
}

void sf_memory_pass_free(sf_memory_pass *pass)
{
    sf_memory_pass_drop_records(pass);
    free(pass->arena_lists);
    free(pass->maps.at);
    free(pass->arrived.at);
    sf_loader_free(pass->loader);
    sf_load_stats_free(&pass->sink.load_stats);
}

/* ---- The steps after loading, each of which goes on to the next ---- */

size_t sf_memory_pass_lanes(const sf_memory_pass *pass)
{
    return pass->arena_list_count / 2;
}

static void finish(sf_phases *steps)
{
    sf_memory_pass *pass = SF_CONTAINER_OF(steps, sf_memory_pass, steps);
    if (pass->outcome.result == SF_OK)
        pass->outcome = steps->outcome;
    if (pass->outcome.result != SF_OK)
        sf_memory_pass_drop_records(pass);
    sf_arena_list_free(&pass->grouping.scratch);
    for (size_t i = 0; i < pass->arena_list_count; i++)
        sf_arena_list_finish(&pass->arena_lists[i]);
    pass->steps_ns = sf_now_ns() - pass->steps_ns;
    sf_workers_submit(pass->workers, pass->done);
}

static void group_by(sf_memory_pass *pass, sf_group_key key, void (*then)(sf_phases *))
{
    pass->grouping.blocks = &pass->blocks;
    pass->grouping.key = key;
    pass->grouping.lasting =
        &pass->arena_lists[pass->merge.arena_lists ? sf_memory_pass_lanes(pass) : 0];
    if (key.kind == SF_BY_NOTHING || !pass->blocks.records)
        then(&pass->steps);
    else
        sf_phases_start(&pass->steps, pass->workers, sf_memory_pass_lanes(pass), sf_grouping_phases,
                        &pass->grouping, then);
}

static void on_merged(sf_phases *steps)
{
    sf_memory_pass *pass = SF_CONTAINER_OF(steps, sf_memory_pass, steps);
    sf_merge_finish(&pass->merge);
    drop_records(pass, sf_memory_pass_lanes(pass));
    pass->blocks = pass->merge.blocks;
    group_by(pass, pass->load_spec.group_key, finish);
}

static void on_matched(sf_phases *steps)
{
    sf_memory_pass *pass = SF_CONTAINER_OF(steps, sf_memory_pass, steps);
    const sf_load_spec *load_spec = &pass->load_spec;
    sf_arena_list_free(&pass->grouping.scratch);
    size_t lanes = sf_merge_lanes(pass->arena_lists->pool, sf_memory_pass_lanes(pass));
    pass->merge = (sf_merge){.schema = load_spec->schema,
                             .dialect = load_spec->format_spec.rules.dialect,
                             .size = load_spec->merge_size,
                             .source = &pass->grouping,
                             .arena_lists = pass->arena_lists + sf_memory_pass_lanes(pass),
                             .lane_count = lanes,
                             .may_be_empty = load_spec->may_be_empty};
    sf_phases_start(steps, pass->workers, lanes, sf_merge_phases, &pass->merge, on_merged);
}

/* ---- As a sink ---- */

static sf_memory_pass *pass_of(sf_sink *sink)
{
    return SF_CONTAINER_OF(sink, sf_memory_pass, sink);
}

/* Each lane has a shard, so that no two fault in one huge page. Their unused ends must not make a
 * pass fail that would fit, so at the first refusal those are given back. */
static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    sf_memory_pass *pass = pass_of(sink);
    pthread_mutex_lock(&pass->arena_lists_lock);
    sf_arena_list *arena_list = &pass->arena_lists[pass->is_tight ? 0 : lane];
    sf_result result = sf_arena_list_allocate(arena_list, bytes, memory, error);
    if (result == SF_LIMIT && !pass->is_tight) {
        pass->is_tight = true;
        for (size_t i = 0; i < pass->arena_list_count; i++)
            sf_arena_list_finish(&pass->arena_lists[i]);
        result = sf_arena_list_allocate(&pass->arena_lists[0], bytes, memory, error);
    }
    pthread_mutex_unlock(&pass->arena_lists_lock);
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

static void adopt(sf_sink *sink, sf_mapped_file **map)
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
    sf_memory_pass *pass = context;
    if (!pass->arrived.count)
        return sf_blocks_init_empty(&pass->blocks, pass->load_spec.schema, error);
    return sf_blocks_init(&pass->blocks, pass->arrived.at, pass->arrived.count, error);
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    sf_memory_pass *pass = pass_of(sink);
    pass->outcome = *outcome;
    pass->steps_ns = sf_now_ns();
    if (outcome->result == SF_OK)
        sf_sigbus_guard(index_blocks, pass, &pass->outcome);
    for (size_t i = 0; i < pass->arena_list_count; i++)
        sf_arena_list_finish(&pass->arena_lists[i]);
    free(pass->arrived.at);
    pass->arrived.at = NULL;
    if (pass->outcome.result != SF_OK || !pass->blocks.records)
        finish(&pass->steps);
    else if (pass->load_spec.merge_key.kind != SF_BY_NOTHING)
        group_by(pass, pass->load_spec.merge_key, on_matched);
    else
        group_by(pass, pass->load_spec.group_key, finish);
}

sf_result sf_memory_pass_open(sf_memory_pass *pass, const sf_resources *shared,
                              const sf_load_spec *load_spec, sf_error *error)
{
    size_t lanes = sf_workers_count(shared->workers);
    if (!(pass->arena_lists = calloc(2 * lanes, sizeof *pass->arena_lists)))
        return sf_fail_memory(error);
    for (; pass->arena_list_count < 2 * lanes; pass->arena_list_count++)
        pass->arena_lists[pass->arena_list_count].pool = shared->pool;
    pass->sink = (sf_sink){allocate, take, drop, room, end, adopt, .lock = &pass->lock};
    pass->grouping.scratch.pool = shared->pool;
    pthread_mutex_init(&pass->arena_lists_lock, NULL);
    pass->load_spec = *load_spec;
    pass->workers = shared->workers;
    return SF_OK;
}

void sf_memory_pass_close(sf_memory_pass *pass, sf_task *done)
{
    pass->done = done;
    end(&pass->sink, &(sf_error){SF_OK});
}

sf_result sf_memory_pass_start(sf_memory_pass *pass, const sf_resources *shared,
                               const sf_load_spec *load_spec, const sf_files *files, sf_task *done,
                               sf_error *error)
{
    SF_TRY(sf_memory_pass_open(pass, shared, load_spec, error));
    if (!files->list.count) {
        sf_memory_pass_close(pass, done);
        return SF_OK;
    }
    pass->done = done;
    pthread_mutex_lock(&pass->lock);
    sf_result result = sf_loader_start(shared, load_spec, files, sf_memory_pass_lanes(pass),
                                       &pass->sink, &pass->loader, error);
    pthread_mutex_unlock(&pass->lock);
    return result;
}

void sf_memory_pass_stop(sf_memory_pass *pass)
{
    sf_phases_cancel(&pass->steps);
    pthread_mutex_lock(&pass->lock);
    if (pass->loader)
        sf_loader_cancel(pass->loader);
    pthread_mutex_unlock(&pass->lock);
}
