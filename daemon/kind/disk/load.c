#include "daemon/kind/disk/load.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/core/log.h"
#include "daemon/kind/disk/outline.h"
#include "daemon/pass/fit.h"
#include "daemon/pass/load.h"

#define PAUSE_NS (50 * SF_MILLISECOND)

enum {
    LEAST_DISK_WORKERS = 4 /* so that some wait for the disk while others copy */
};

static disk_pass *self_of(async_work *work)
{
    return SF_CONTAINER_OF(work, disk_pass, base.work);
}

static sf_task *prepare_work(disk_pass *self, async_work_step *work, async_work_step *done)
{
    return async_work_prepare(&self->base.work, &self->base.daemon->completion_queue, work, done);
}

static void run_on_disk_worker(disk_pass *self, async_work_step *work, async_work_step *done)
{
    sf_workers_submit(self->base.daemon->passes->disk_workers, prepare_work(self, work, done));
}

/* ---- A fit that has no file is kept in the cache, or each start would read all the records ----
 */

static const char *fit_path(const disk_pass *self, char path[SF_CACHE_PATH_BYTES])
{
    const feature_config *features = &self->base.dataset->features;
    uint64_t name[] = {self->disk.contents,
                       XXH64(&features->fit_digest, sizeof(uint64_t), features->splits_digest)};
    return sf_cache_path(self->disk.dir.folder, name, SF_CACHED_FIT_SUFFIX, path);
}

static bool caches_fit(const pass *base)
{
    const feature_config *features = &base->dataset->features;
    return features->fitted.count && !features->fit_file && base->fit.request == FIT_ONCE;
}

/* One that cannot be read is made again. */
static sf_result find_cached_fit(disk_pass *self, sf_error *error)
{
    pass *base = &self->base;
    char path[SF_CACHE_PATH_BYTES];
    stored_fit *found = NULL;
    if (!caches_fit(base) || base->fit.stored ||
        stored_fit_read(fit_path(self, path), base->daemon->pool, &found, &(sf_error){0}) !=
            SF_OK ||
        !found)
        return SF_OK;
    utimensat(AT_FDCWD, path, NULL, 0);
    base->fit.is_cached = true;
    sf_result result = pass_fit_adopt(base, found, error);
    stored_fit_unreference(found);
    return result;
}

/* Failing to costs only the next start's time. */
static void cache_new_fit(disk_pass *self)
{
    const pass *base = &self->base;
    char path[SF_CACHE_PATH_BYTES];
    sf_error ignored;
    if (caches_fit(base) && base->fit.step.done &&
        sf_cache_dir_reserve(&self->disk.dir, base->fit.stored->bytes, &ignored) == SF_OK)
        stored_fit_write(base->fit.stored, fit_path(self, path), &ignored);
}

/* ---- The end ---- */

static void end_load(disk_pass *self)
{
    pass *base = &self->base;
    pass_end_load(base);
    if (base->state == PASS_READY)
        log_info("dataset '%s': pass %" PRIu64 " has %" PRIu64
                 " records from %zu files, in %s on disk and %.2f s",
                 base->dataset->name, base->id, self->disk.total.records, base->files.list.count,
                 sf_format_size(self->disk.bytes).text, base->load_seconds);
}

/* A failed pass stays for its status, and must not pin the cache. */
static void let_go(async_work *work)
{
    sf_disk_free(&self_of(work)->disk);
    pass_features_free(&self_of(work)->features);
}

static void on_let_go(async_work *work)
{
    end_load(self_of(work));
}

static void fail(disk_pass *self)
{
    async_work_run(&self->base.work, &self->base.daemon->completion_queue, let_go, on_let_go);
}

static void on_keys_searched(key_search *search)
{
    disk_pass *self = SF_CONTAINER_OF(search, disk_pass, base.keys);
    self->base.error = search->phases.outcome;
    if (self->base.error.result == SF_OK) {
        end_load(self);
        return;
    }
    if (self->base.error.result != SF_CANCELLED)
        sf_error_within(&self->base.error, "finding its keys");
    fail(self);
}

/* ---- Steps ---- */

static void begin_survey(disk_pass *self);

static bool has_damage(const disk_pass *self)
{
    bool is_damaged = false;
    for (size_t i = 0; i < self->base.files.list.count; i++)
        is_damaged |= self->disk.files[i].is_damaged;
    return is_damaged;
}

static void conclude(async_work *work)
{
    disk_pass *self = self_of(work);
    sf_error *error = &self->base.error;
    sf_memory_pass_free(self->ended_steps);
    self->ended_steps = NULL;
    sf_split_step_free(&self->features.splits);
    if (error->result == SF_OK && sf_disk_fill_total(&self->fill, error) == SF_OK &&
        disk_outline(self, error) == SF_OK)
        cache_new_fit(self);
}

static void on_concluded(async_work *work)
{
    disk_pass *self = self_of(work);
    pass *base = &self->base;
    if (base->error.result == SF_PENDING || (base->error.result == SF_DATA && has_damage(self)))
        begin_survey(self);
    else if (base->error.result != SF_OK)
        fail(self);
    else if (base->dataset->prepares_keys)
        pass_search_keys(base, base->daemon->pool, on_keys_searched);
    else
        end_load(self);
}

static void end_steps(disk_pass *self)
{
    self->ended_steps = self->steps;
    self->steps = NULL;
    run_on_disk_worker(self, conclude, on_concluded);
}

static void on_steps_run(async_work *work)
{
    disk_pass *self = self_of(work);
    sf_error *error = &self->base.error;
    *error = *sf_memory_pass_outcome(self->steps);
    if (self->sorted_fields && sf_pool_refused(error))
        sf_error_within(
            error, "histories, and splits by \"last\", sort some slots of all records in memory");
    end_steps(self);
}

static void want_slot(const dataset_config *dataset, uint32_t slot, bool *wanted)
{
    if (slot != SF_NO_SLOT)
        wanted[slot_at(dataset, slot)->field] = true;
}

static void want_sorted_fields(const dataset_config *dataset, bool *wanted)
{
    const feature_config *features = &dataset->features;
    for (size_t i = 0; i < features->splits.count; i++) {
        sf_split_want(&features->splits, i, wanted);
        want_slot(dataset, features->splits.at[i].by, wanted);
        want_slot(dataset, features->splits.at[i].order.slot, wanted);
    }
    for (size_t i = 0; i < features->histories.count; i++) {
        const sf_history_spec *spec = &features->histories.at[i].spec;
        sf_conditions_want(spec->where, &dataset->schema, wanted);
        want_slot(dataset, spec->by, wanted);
        want_slot(dataset, spec->order.slot, wanted);
        for (size_t nth = 0; nth < spec->slot_count; nth++)
            want_slot(dataset, spec->slots[nth], wanted);
    }
}

static sf_result add_projection(disk_pass *self, sf_error *error)
{
    const dataset_config *dataset = self->base.dataset;
    const feature_config *features = &dataset->features;
    if (!self->sorted_fields &&
        !(self->sorted_fields = calloc(dataset->schema.field_count, sizeof(bool))))
        return sf_fail_memory(error);
    want_sorted_fields(dataset, self->sorted_fields);
    self->projection = sf_projection_step_of(&self->disk, self->sorted_fields);
    sf_memory_pass_add_step(self->steps, &self->projection.step);
    self->features.splits = sf_split_step_of(&features->splits, &features->downsampling);
    if (features->splits.count)
        sf_memory_pass_add_step(self->steps, &self->features.splits.step);
    return SF_OK;
}

/* As in memory, a history is sorted before the fit is applied, and copied after. */
static void add_histories(disk_pass *self)
{
    const feature_config *features = &self->base.dataset->features;
    pass_features *own = &self->features;
    for (; own->history_count < features->histories.count; own->history_count++) {
        sf_history *history = &own->histories[own->history_count];
        *history = sf_history_of(&features->histories.at[own->history_count].spec,
                                 &features->splits, &own->splits.labels);
        sf_memory_pass_add_step(self->steps, &history->sort_step);
    }
    own->apply = sf_apply_step_of(&self->base.fit.applier, features->kept);
    if (own->history_count && features->fitted.count)
        sf_memory_pass_add_step(self->steps, &own->apply.step);
    for (size_t i = 0; i < own->history_count; i++)
        sf_memory_pass_add_step(self->steps, &own->histories[i].copy_step);
}

static sf_result add_steps(disk_pass *self, sf_error *error)
{
    pass *base = &self->base;
    const feature_config *features = &base->dataset->features;
    sf_resources shared = pass_resources(base);
    pass_features_free(&self->features);
    SF_TRY(sf_memory_pass_new(&shared, &base->load_spec, &self->steps, error));
    if (features->histories.count ||
        (self->lacks_indexes && sf_splits_need_all_records(&features->splits)))
        SF_TRY(add_projection(self, error));
    self->index = sf_index_step_of(&self->disk, &self->features.splits.labels);
    sf_memory_pass_add_step(self->steps, &self->index.step);
    if (features->fitted.count && !base->fit.stored) {
        SF_TRY(pass_fit_open_step(base, NULL, error));
        base->fit.step.source = &self->index.blocks;
        sf_memory_pass_add_step(self->steps, &base->fit.step.step);
    }
    add_histories(self);
    return SF_OK;
}

/* ---- Surveying and filling ---- */

static void on_filled(async_work *work)
{
    disk_pass *self = self_of(work);
    self->base.error = self->fill.outcome;
    if (self->base.error.result == SF_OK)
        begin_survey(self);
    else
        fail(self);
}

static sf_result survey(disk_pass *self, sf_error *error)
{
    size_t next = 0;
    SF_TRY(sf_disk_find_entries(&self->disk, error));
    if (!sf_disk_blocks(&self->disk).count)
        SF_TRY(sf_disk_fill_total(&self->fill, error)); /* which says why there are no records */
    sf_result result = sf_disk_find_indexes(&self->disk, &next, &(sf_index_spec){0}, error);
    self->lacks_indexes = result == SF_NOT_FOUND;
    return result == SF_OK || self->lacks_indexes ? find_cached_fit(self, error) : result;
}

static void run_survey(async_work *work)
{
    disk_pass *self = self_of(work);
    sf_error error = {0};
    if (self->base.error.result == SF_PENDING)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    error.result = survey(self, &error);
    self->base.error = error;
}

static void on_surveyed(async_work *work)
{
    disk_pass *self = self_of(work);
    sf_error *error = &self->base.error;
    sf_resources shared = pass_resources(&self->base);
    if (self->base.cancelled)
        sf_error_set(error, SF_CANCELLED, "the load was cancelled");
    if (error->result == SF_PENDING) {
        begin_survey(self);
    } else if (error->result == SF_NOT_FOUND) {
        *error = (sf_error){0};
        if (sf_disk_fill_start(&self->fill, &shared, prepare_work(self, NULL, on_filled), error) !=
            SF_OK)
            fail(self);
    } else if (error->result == SF_OK && add_steps(self, error) == SF_OK) {
        sf_memory_pass_close(self->steps, prepare_work(self, NULL, on_steps_run));
    } else if (self->steps) {
        end_steps(self);
    } else {
        fail(self);
    }
}

static void begin_survey(disk_pass *self)
{
    run_on_disk_worker(self, run_survey, on_surveyed);
}

void disk_init(pass *base)
{
    disk_pass *self = disk_of(base);
    const feature_config *features = &base->dataset->features;
    self->disk = (sf_disk){.list = &base->files,
                           .spec = &base->load_spec,
                           .splits = &features->splits,
                           .splits_digest = features->splits_digest,
                           .pool = base->daemon->pool};
    self->fill = (sf_disk_fill){.disk = &self->disk, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static sf_result begin_load(disk_pass *self, sf_error *error)
{
    daemon_context *daemon = self->base.daemon;
    sf_workers **workers = &daemon->passes->disk_workers;
    unsigned threads = (unsigned)sf_max(sf_workers_count(daemon->workers), LEAST_DISK_WORKERS);
    if (!self->base.load_spec.cache.folder)
        return sf_fail(
            error, SF_INVALID,
            "the mode disk parses only into its cache; to parse without, use the mode stream");
    SF_TRY(disk_find_parts(self, error));
    return *workers ? sf_workers_resize(*workers, threads, error)
                    : sf_workers_start(threads, workers, error);
}

void disk_start(pass *base)
{
    if (begin_load(disk_of(base), &base->error) == SF_OK)
        begin_survey(disk_of(base));
    else
        pass_end_load(base);
}

void disk_cancel(pass *base)
{
    disk_pass *self = disk_of(base);
    sf_disk_fill_cancel(&self->fill);
    if (self->steps)
        sf_memory_pass_cancel(self->steps);
}
