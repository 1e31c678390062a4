#include "pass/memory_pass.h"

#include <stdlib.h>

#include "pass/grouping.h"
#include "runtime/sigbus.h"

struct sf_memory_pass {
    pthread_mutex_t lock; /* the sink's */
    sf_sink sink;
    sf_resources shared;
    sf_load_spec spec;
    sf_task *done;
    sf_error outcome;
    sf_pass_data data;

    sf_loader *loader;
    SF_VEC(const sf_block *) arrived;
    pthread_mutex_t arenas_lock;
    bool is_tight; /* the pool has refused once, so all lanes share the first arena list */

    STAILQ_HEAD(, sf_pass_step) steps; /* those not finished; the first is running */
    unsigned iteration;
    uint64_t step_started_ns;
    sf_phases phases;
    sf_grouping merge_grouping, grouping;
    sf_merge merge;
};

static void trim_arenas(sf_memory_pass *pass)
{
    for (size_t lane = 0; lane < pass->data.lanes; lane++)
        sf_arena_list_trim(&pass->data.arenas[lane]);
}

/* ---- The steps ---- */

static void on_round_ended(sf_phases *phases);

/* Starts the first step's next iteration. False if the step is over, or the pass has failed. */
static bool start_round(sf_memory_pass *pass)
{
    sf_pass_step *step = STAILQ_FIRST(&pass->steps);
    sf_step_work work = {0};
    if (pass->iteration == 0)
        pass->step_started_ns = sf_now_ns();
    if (pass->outcome.result != SF_OK ||
        step->ops->next(step, &pass->data, pass->iteration++, &work, &pass->outcome) != SF_OK ||
        !work.phases)
        return false;
    sf_phases_start(&pass->phases, pass->shared.workers, work.lanes, work.phases, work.context,
                    on_round_ended);
    return true;
}

static void finish_step(sf_memory_pass *pass)
{
    sf_pass_step *step = STAILQ_FIRST(&pass->steps);
    STAILQ_REMOVE_HEAD(&pass->steps, link);
    step->ops->finish(step, &pass->data, pass->outcome.result == SF_OK);
    step->ns = sf_now_ns() - pass->step_started_ns;
    pass->iteration = 0;
    trim_arenas(pass);
}

/* Goes on until an iteration is running, or else submits `done`. The pass may be gone on return. */
static void run_steps(sf_memory_pass *pass)
{
    while (!STAILQ_EMPTY(&pass->steps) && (pass->iteration > 0 || pass->outcome.result == SF_OK)) {
        if (start_round(pass))
            return;
        finish_step(pass);
    }
    if (pass->outcome.result != SF_OK)
        sf_pass_data_clear(&pass->data);
    sf_workers_submit(pass->shared.workers, pass->done);
}

static void on_round_ended(sf_phases *phases)
{
    sf_memory_pass *pass = SF_CONTAINER_OF(phases, sf_memory_pass, phases);
    pass->outcome = phases->outcome;
    run_steps(pass);
}

void sf_memory_pass_add_step(sf_memory_pass *pass, sf_pass_step *step)
{
    STAILQ_INSERT_TAIL(&pass->steps, step, link);
}

void sf_memory_pass_prepend_step(sf_memory_pass *pass, sf_pass_step *step)
{
    STAILQ_INSERT_HEAD(&pass->steps, step, link);
}

/* ---- The sink ---- */

static sf_memory_pass *pass_of(sf_sink *sink)
{
    return SF_CONTAINER_OF(sink, sf_memory_pass, sink);
}

/* Each lane has its own arenas, so that no two fault in one huge page. Their unused ends must not
 * fail a pass that would fit, so the first refusal trims them all. */
static sf_result allocate(sf_sink *sink, size_t lane, size_t bytes, void **memory, sf_error *error)
{
    sf_memory_pass *pass = pass_of(sink);
    sf_arena_list *arenas = pass->data.arenas;
    pthread_mutex_lock(&pass->arenas_lock);
    if (pass->is_tight)
        lane = 0;
    sf_result result = sf_arena_list_allocate(&arenas[lane], bytes, memory, error);
    if (result == SF_LIMIT && !pass->is_tight) {
        pass->is_tight = true;
        trim_arenas(pass);
        result = sf_arena_list_allocate(&arenas[0], bytes, memory, error);
    }
    pthread_mutex_unlock(&pass->arenas_lock);
    return result;
}

static bool take(sf_sink *sink, const sf_block *block)
{
    return sf_vec_push(&pass_of(sink)->arrived, block);
}

/* The block of a failed attempt stays in its arena until the pass is freed. */
static void drop(sf_sink *sink, const sf_block *block)
{
}

static void adopt(sf_sink *sink, sf_mapped_file **map)
{
    if (sf_vec_push(&pass_of(sink)->data.maps, *map))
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
        return sf_blocks_init_empty(&pass->data.blocks, pass->spec.schema, error);
    return sf_blocks_init(&pass->data.blocks, pass->arrived.at, pass->arrived.count, error);
}

static void end(sf_sink *sink, const sf_error *outcome)
{
    sf_memory_pass *pass = pass_of(sink);
    pass->outcome = *outcome;
    if (outcome->result == SF_OK)
        sf_sigbus_guard(index_blocks, pass, &pass->outcome);
    trim_arenas(pass);
    free(pass->arrived.at);
    pass->arrived.at = NULL;
    run_steps(pass);
}

/* ---- Life cycle ---- */

static void add_spec_steps(sf_memory_pass *pass)
{
    pass->merge_grouping = sf_grouping_by(pass->spec.merge_key);
    pass->merge = sf_merge_step();
    pass->grouping = sf_grouping_by(pass->spec.group_key);
    STAILQ_INIT(&pass->steps);
    sf_memory_pass_add_step(pass, &pass->merge_grouping.step);
    sf_memory_pass_add_step(pass, &pass->merge.step);
    sf_memory_pass_add_step(pass, &pass->grouping.step);
}

sf_result sf_memory_pass_new(const sf_resources *shared, const sf_load_spec *spec,
                             sf_memory_pass **out, sf_error *error)
{
    size_t lanes = sf_workers_count(shared->workers);
    sf_memory_pass *pass = malloc(sizeof *pass);
    sf_arena_list *arenas = calloc(2 * lanes, sizeof *arenas);
    if (!pass || !arenas) {
        free(pass);
        free(arenas);
        return sf_fail_memory(error);
    }
    for (size_t i = 0; i < 2 * lanes; i++)
        arenas[i].pool = shared->pool;
    *pass = (sf_memory_pass){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .sink = {.allocate = allocate,
                 .take = take,
                 .drop = drop,
                 .room = room,
                 .end = end,
                 .adopt = adopt,
                 .lock = &pass->lock,
                 .streaming = spec->rewriter}, /* what that has seen cannot be taken back */
        .shared = *shared,
        .spec = *spec,
        .data = {.arenas = arenas,
                 .new_arenas = arenas + lanes,
                 .spec = &pass->spec,
                 .load_stats = &pass->sink.load_stats,
                 .pool = shared->pool,
                 .lanes = lanes},
        .arenas_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    add_spec_steps(pass);
    *out = pass;
    return SF_OK;
}

void sf_memory_pass_free(sf_memory_pass *pass)
{
    if (!pass)
        return;
    sf_pass_data_clear(&pass->data);
    free(pass->data.arenas);
    free(pass->data.maps.at);
    free(pass->arrived.at);
    sf_loader_free(pass->loader);
    sf_load_stats_free(&pass->sink.load_stats);
    free(pass);
}

bool sf_memory_pass_append(sf_memory_pass *pass, const sf_block *block)
{
    pthread_mutex_lock(&pass->lock);
    bool is_taken = take(&pass->sink, block);
    if (is_taken)
        pass->sink.load_stats.total.records += block->records;
    pthread_mutex_unlock(&pass->lock);
    return is_taken;
}

void sf_memory_pass_close(sf_memory_pass *pass, sf_task *done)
{
    pass->done = done;
    end(&pass->sink, &(sf_error){.result = SF_OK});
}

sf_result sf_memory_pass_load(sf_memory_pass *pass, const sf_files *files, sf_task *done,
                              sf_error *error)
{
    if (!files->list.count) {
        sf_memory_pass_close(pass, done);
        return SF_OK;
    }
    pass->done = done;
    pthread_mutex_lock(&pass->lock);
    sf_result result = sf_loader_start(&pass->shared, &pass->spec, files, pass->data.lanes,
                                       &pass->sink, &pass->loader, error);
    pthread_mutex_unlock(&pass->lock);
    return result;
}

void sf_memory_pass_cancel(sf_memory_pass *pass)
{
    sf_phases_cancel(&pass->phases);
    pthread_mutex_lock(&pass->lock);
    if (pass->loader)
        sf_loader_cancel(pass->loader);
    pthread_mutex_unlock(&pass->lock);
}

void sf_memory_pass_drop_records(sf_memory_pass *pass)
{
    sf_pass_data_clear(&pass->data);
}

/* ---- Accessors ---- */

sf_sink *sf_memory_pass_sink(sf_memory_pass *pass)
{
    return &pass->sink;
}

size_t sf_memory_pass_lanes(const sf_memory_pass *pass)
{
    return pass->data.lanes;
}

sf_pool *sf_memory_pass_pool(const sf_memory_pass *pass)
{
    return pass->data.pool;
}

const sf_load_stats *sf_memory_pass_lock_stats(sf_memory_pass *pass)
{
    pthread_mutex_lock(&pass->lock);
    return &pass->sink.load_stats;
}

void sf_memory_pass_unlock_stats(sf_memory_pass *pass)
{
    pthread_mutex_unlock(&pass->lock);
}

const sf_error *sf_memory_pass_outcome(const sf_memory_pass *pass)
{
    return &pass->outcome;
}

const sf_blocks *sf_memory_pass_blocks(const sf_memory_pass *pass)
{
    return &pass->data.blocks;
}

const sf_groups *sf_memory_pass_groups(const sf_memory_pass *pass)
{
    return &pass->data.groups;
}

const sf_merge_counts *sf_memory_pass_merge_counts(const sf_memory_pass *pass)
{
    return &pass->merge.counts;
}

uint64_t sf_memory_pass_grouping_ns(const sf_memory_pass *pass)
{
    return pass->merge_grouping.step.ns + pass->merge.step.ns + pass->grouping.step.ns;
}

uint64_t sf_memory_pass_bytes(const sf_memory_pass *pass)
{
    uint64_t bytes = 0;
    for (size_t lane = 0; lane < pass->data.lanes; lane++)
        bytes += pass->data.arenas[lane].bytes;
    for (size_t i = 0; i < pass->data.maps.count; i++)
        bytes += pass->data.maps.at[i]->bytes;
    return bytes;
}

sf_result sf_memory_pass_check_maps(const sf_memory_pass *pass, sf_error *error)
{
    for (size_t i = 0; i < pass->data.maps.count; i++)
        if (pass->data.maps.at[i]->is_lost)
            return sf_fail_unmapped(error);
    return SF_OK;
}
