#include "daemon/pass/pass_internal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/config/feature/splits.h"
#include "daemon/config/file.h"
#include "daemon/core/log.h"
#include "pack/index_column.h"
#include "pack/page_view_columns.h"

sf_result passes_open(daemon_context *daemon, sf_error *error)
{
    struct passes *all = daemon->passes = calloc(1, sizeof *all);
    if (!all)
        return sf_fail_memory(error);
    TAILQ_INIT(&all->list);
    sf_semaphore_init(&all->commands, daemon->workers, daemon->config->max_commands);
    if (!(all->decoders = sf_decoders_new(daemon->pool)))
        return sf_fail_memory(error);
    return sf_mapped_files_start(daemon->pool, &all->mapped_files, error);
}

void passes_close(daemon_context *daemon)
{
    if (!daemon->passes)
        return;
    if (daemon->passes->disk_workers)
        sf_workers_stop(daemon->passes->disk_workers);
    remembered_fits_free(&daemon->passes->fits);
    sf_mapped_files_stop(daemon->passes->mapped_files);
    sf_decoders_free(daemon->passes->decoders);
    free(daemon->passes);
}

sf_result pass_create(daemon_context *daemon, const pass_kind *kind, config *settings,
                      dataset_config *dataset, pass **out, sf_error *error)
{
    pass *self = *out = calloc(1, kind->size);
    if (!self)
        return sf_fail_memory(error);
    uint64_t serial = ++daemon->passes->last_serial;
    *self = (pass){.kind = kind,
                   .daemon = daemon,
                   .serial = serial,
                   .id = serial,
                   .config = config_reference(settings),
                   .dataset = dataset,
                   .load_spec = dataset->load_spec,
                   .started_ns = sf_now_ns()};
    TAILQ_INSERT_HEAD(&daemon->passes->list, self, link);
    return SF_OK;
}

void pass_destroy(pass *self)
{
    TAILQ_REMOVE(&self->daemon->passes->list, self, link);
    pass_ref_drop(&self->parent);
    sf_strings_free(&self->patterns);
    frame_input_free(self->frame);
    free(self->directory);
    config_unreference(self->config);
    free(self);
}

sf_resources pass_resources(const pass *self)
{
    daemon_context *daemon = self->daemon;
    const char *name = self->dataset->name;
    return (sf_resources){.workers = daemon->workers,
                          .pool = daemon->pool,
                          .commands = &daemon->passes->commands,
                          .owner = XXH3_64bits(name, strlen(name)),
                          .maps = daemon->passes->mapped_files,
                          .decoders = daemon->passes->decoders};
}

/* ---- Finding ---- */

pass *passes_first(const daemon_context *daemon)
{
    return TAILQ_FIRST(&daemon->passes->list);
}

pass *pass_next(const pass *self)
{
    return TAILQ_NEXT(self, link);
}

sf_result pass_by_id(const daemon_context *daemon, uint64_t id, pass **out, sf_error *error)
{
    PASS_FOREACH (*out, daemon)
        if ((*out)->id == id && (*out)->state != PASS_FREEING && !(*out)->evicted_for)
            return SF_OK;
    bool has_existed = id && id <= daemon->passes->last_serial;
    return sf_fail(error, SF_NOT_FOUND, "pass %" PRIu64 " %s", id,
                   has_existed ? "was released or replaced" : "does not exist");
}

static int preference(const pass *self)
{
    return self->state == PASS_READY ? 2 : pass_is_loading(self);
}

sf_result pass_by_name(const daemon_context *daemon, const char *dataset, pass **out,
                       sf_error *error)
{
    pass *each;
    *out = NULL;
    PASS_FOREACH (each, daemon)
        if (each->published && strcmp(each->dataset->name, dataset) == 0 &&
            (!*out || preference(each) > preference(*out)))
            *out = each;
    if (*out)
        return SF_OK;
    if (!config_dataset(daemon->config, dataset, error))
        return SF_NOT_FOUND;
    return sf_fail(error, SF_NOT_FOUND, "dataset '%s' has no pass: load it first", dataset);
}

/* ---- References ---- */

void pass_ref_take(pass_ref *ref, pass *target)
{
    ref->pass = ref->role == PASS_HOLD && target->released ? NULL : target;
    if (ref->pass)
        LIST_INSERT_HEAD(&target->refs, ref, link);
}

void pass_ref_drop(pass_ref *ref)
{
    if (ref->pass)
        LIST_REMOVE(ref, link);
    ref->pass = NULL;
}

size_t pass_count_refs(const pass *self, pass_role role)
{
    size_t count = 0;
    const pass_ref *each;
    LIST_FOREACH (each, &self->refs, link)
        count += each->role == role;
    return count;
}

/* ---- Properties ---- */

uint64_t pass_id(const pass *self)
{
    return self->id;
}

uint64_t pass_serial(const pass *self)
{
    return self->serial;
}

uint64_t passes_last_serial(const daemon_context *daemon)
{
    return daemon->passes->last_serial;
}

const dataset_config *pass_dataset(const pass *self)
{
    return self->dataset;
}

uint32_t pass_hosts(const pass *self)
{
    return self->hosts;
}

const char *pass_evicted_for(const pass *self)
{
    return self->evicted_for;
}

const sf_fit_header *pass_fit_image(const pass *self)
{
    return self->fit.stored ? self->fit.stored->fit.header : NULL;
}

sf_result pass_share_fit(const pass *self, int *fd, sf_error *error)
{
    SF_TRY(pass_outcome(self, error));
    if (!self->fit.stored)
        return sf_fail(error, SF_NOT_FOUND,
                       "dataset '%s' has no vocabulary, standardize or quantiles",
                       self->dataset->name);
    *fd = fcntl(self->fit.stored->fd, F_DUPFD_CLOEXEC, 0);
    return *fd < 0 ? sf_fail_errno(error, "cannot share the fit") : SF_OK;
}

uint64_t pass_fingerprint(const pass *self)
{
    return self->fingerprint;
}

sf_result pass_require(const pass *self, capability needed, sf_error *error)
{
    return mode_require(&self->kind->mode, needed, error);
}

sf_result pass_outcome(const pass *self, sf_error *error)
{
    if (pass_is_loading(self))
        return sf_fail(error, SF_PENDING, "pass %" PRIu64 " is still loading", self->id);
    *error = self->error;
    if (self->state == PASS_READY && self->kind->check)
        return self->kind->check(self, error);
    return error->result;
}

/* ---- Statistics ---- */

static bool has_stats(const pass *self)
{
    return self->kind->lock_stats && self->state != PASS_LISTING && self->state != PASS_FREEING;
}

const sf_load_stats *pass_lock_stats(pass *self)
{
    static const sf_load_stats none;
    if (!has_stats(self))
        return &none;
    return self->fit.scan ? sf_memory_pass_lock_stats(self->fit.scan)
                          : self->kind->lock_stats(self, &(uint64_t){0});
}

void pass_unlock_stats(pass *self)
{
    if (has_stats(self) && self->fit.scan)
        sf_memory_pass_unlock_stats(self->fit.scan);
    else if (has_stats(self))
        self->kind->unlock_stats(self);
}

uint64_t pass_bytes(pass *self)
{
    if (self->state != PASS_READY)
        return 0;
    uint64_t bytes = 0;
    if (self->kind->lock_stats) {
        self->kind->lock_stats(self, &bytes);
        self->kind->unlock_stats(self);
    }
    const sf_keys *keys = key_search_result(&self->keys);
    return bytes + (keys ? keys->memory.bytes : 0);
}

sf_progress pass_progress(pass *self)
{
    const sf_load_stats *stats = pass_lock_stats(self);
    sf_progress progress = {
        .records = stats->total.records, .bytes = stats->stored_bytes, .files = stats->files_read};
    pass_unlock_stats(self);
    if (self->state != PASS_LISTING && self->state != PASS_FREEING) {
        progress.total_bytes = self->files.bytes;
        progress.total_files = self->files.list.count;
    }
    return progress;
}

/* ---- Keys ---- */

void pass_search_keys(pass *self, sf_pool *pool, void (*done)(key_search *))
{
    key_search_start(&self->keys, self->daemon, self->kind->scan_keys(self),
                     &self->dataset->key_fields, pool, done);
}

static void on_keys_searched(key_search *search)
{
    const pass *self = SF_CONTAINER_OF(search, pass, keys);
    const sf_error *outcome = &search->phases.outcome;
    search->last_failure = *outcome;
    if (outcome->result != SF_OK && outcome->result != SF_CANCELLED)
        log_error("dataset '%s': the keys of pass %" PRIu64 " were not found: %s",
                  self->dataset->name, self->id, outcome->message);
}

sf_result pass_keys_get(pass *self, sf_pool *pool, const sf_keys **keys, sf_error *error)
{
    key_search *search = &self->keys;
    SF_TRY(pass_outcome(self, error));
    SF_TRY(pass_require(self, HAS_KEYS, error));
    if (search->state == KEYS_FAILED && search->pool == pool) {
        search->state = KEYS_UNKNOWN;
        *error = search->last_failure;
        return error->result;
    }
    if (search->state == KEYS_UNKNOWN || search->state == KEYS_FAILED)
        pass_search_keys(self, pool, on_keys_searched);
    *keys = key_search_result(search);
    return *keys ? SF_OK : sf_fail(error, SF_PENDING, "the keys are being found");
}

/* ---- Reading ---- */

static sf_result add_key_columns(pass *self, const char *choice, reader_source *source,
                                 sf_error *error)
{
    const sf_keys *keys = NULL;
    if (strcmp(choice, "rows") == 0)
        SF_TRY(pass_keys_get(self, source->pool, &keys, error));
    else if (strcmp(choice, "unique") != 0)
        return sf_fail(error, SF_INVALID, "keys is rows or unique, not '%s'", choice);
    const dataset_config *dataset = self->dataset;
    return sf_columns_add_keys(&source->columns, &dataset->schema, &dataset->key_fields, keys,
                               error);
}

uint32_t pass_usual_batch_size(const pass *self)
{
    const dataset_config *now = config_dataset(self->daemon->config, self->dataset->name, NULL);
    return (uint32_t)(now ? now : self->dataset)->batch_size;
}

sf_result pass_check_params(const pass *self, const reader_params *params, sf_error *error)
{
    if (!pass_can(self, HAS_SOURCES))
        SF_TRY(split_find(self->dataset, params->split, &(uint8_t){0}, error));
    if (params->index)
        SF_TRY(pass_require(self, HAS_INDEX, error));
    if (params->negatives || params->seen || params->balance || params->sequences ||
        params->grouped)
        SF_TRY(pass_require(self, HAS_EVENTS, error));
    const char *of_lists = params->pad      ? "pad"
                           : params->stack  ? "stack"
                           : params->n_omit ? "omit"
                                            : NULL;
    if (of_lists && !(self->dataset->mode->capabilities & (HAS_SLOTS | HAS_SOURCES)))
        return sf_fail(error, SF_INVALID, "%s has no lists to %s", self->kind->mode.noun, of_lists);
    for (size_t i = 0; i < params->n_omit; i++)
        if (strcmp(params->omit[i], "lengths") != 0 && strcmp(params->omit[i], "offsets") != 0)
            return sf_fail(error, SF_INVALID, "omit takes \"lengths\" and \"offsets\", not '%s'",
                           params->omit[i]);
    return params->n_shuffle_slots ? pass_require(self, CAN_SHUFFLE_SLOTS, error) : SF_OK;
}

uint64_t pass_split_digest(const pass *self, const char *split)
{
    const feature_config *features = &self->dataset->features;
    if (!split && !features->downsampling.is_on)
        return 0;
    return XXH64(split ? split : "", split ? strlen(split) : 0, features->splits_digest);
}

sf_result pass_open(pass *self, const reader_params *params, reader_source *source, sf_error *error)
{
    SF_TRY(pass_check_params(self, params, error));
    source->usual_batch_size = pass_usual_batch_size(self);
    SF_TRY(self->kind->open(self, params, source, error));
    source->fingerprint += pass_split_digest(self, params->split);
    sf_cursor_state start = {.epoch = params->epoch, .position = params->position};
    SF_TRY(source->cursor->restore(source->cursor, start, error));
    if (params->keys)
        SF_TRY(add_key_columns(self, params->keys, source, error));
    if (source->has_page_views) {
        const sf_slot *cmatch = sf_schema_find(&self->dataset->schema, SF_CMATCH);
        SF_TRY(sf_columns_add_page_view_offsets(&source->columns, cmatch, error));
    }
    return params->index ? sf_columns_add_index(&source->columns, error) : SF_OK;
}

/* ---- The end ---- */

void pass_cancel(pass *self)
{
    if (self->state == PASS_LOADING) {
        key_search_cancel(&self->keys);
        if (self->fit.scan)
            sf_memory_pass_cancel(self->fit.scan);
        if (!self->cancelled && self->kind->cancel)
            self->kind->cancel(self);
    }
    self->cancelled = true;
}

bool pass_release(pass *self)
{
    bool is_first = !self->released;
    self->released = true;
    self->published = false;
    for (pass_ref *each = LIST_FIRST(&self->refs), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->role == PASS_HOLD)
            pass_ref_drop(each);
    }
    pass_cancel(self);
    return is_first;
}

/* A ready pass replaces all older ones that have ended; a failure replaces only older failures. */
static bool is_replaced(const pass *self)
{
    for (const pass *newer = passes_first(self->daemon); newer != self; newer = pass_next(newer))
        if (newer->published && (newer->state == PASS_READY || newer->state == self->state) &&
            strcmp(newer->dataset->name, self->dataset->name) == 0)
            return true;
    return false;
}

static void free_contents(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    if (self->daemon->devices)
        self->daemon->devices->forget(self->daemon->devices, self);
    if (self->kind->free_records)
        self->kind->free_records(self);
    sf_fit_step_close(&self->fit.step);
    sf_fit_applier_close(&self->fit.applier);
    stored_fit_unreference(self->fit.stored);
    stored_fit_unreference(self->fit.earlier);
    key_search_free(&self->keys);
    sf_files_free(&self->files);
    sf_files_free(&self->depends);
#ifndef SF_SANITIZED /* there, glibc's heap has never been set up */
    malloc_trim(0);  /* or months of loads and readers would leave the heap at its peak */
#endif
}

static void on_freed(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    if (self->kind->destroy)
        self->kind->destroy(self);
    pass_destroy(self);
}

static void begin_freeing(pass *self)
{
    daemon_context *daemon = self->daemon;
    sf_task *last =
        async_work_prepare(&self->work, &daemon->completion_queue, free_contents, on_freed);
    self->state = PASS_FREEING;
    if (self->kind->stop)
        self->kind->stop(self, last);
    else
        sf_workers_submit(daemon->workers, last);
}

void passes_collect(daemon_context *daemon)
{
    pass *each;
    PASS_FOREACH (each, daemon) {
        if (each->state == PASS_FREEING)
            continue;
        if (each->fit.fitter.pass)
            each->fit.update(each);
        if (each->kind->update)
            each->kind->update(each);
        if (each->published && !pass_is_loading(each) && is_replaced(each))
            each->published = false;
        if (each->published || each->standby || !LIST_EMPTY(&each->refs))
            continue;
        if (pass_is_loading(each))
            pass_cancel(each);
        if (each->keys.state == KEYS_SEARCHING)
            key_search_cancel(&each->keys);
        else if (!pass_is_loading(each))
            begin_freeing(each);
    }
}
