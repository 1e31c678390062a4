#include "daemon/pass/load.h"

#include <inttypes.h>
#include <string.h>

#include "base/socket.h"
#include "daemon/config/file.h"
#include "daemon/core/log.h"
#include "daemon/pass/eviction.h"
#include "daemon/pass/fit.h"
#include "daemon/pass/memory_report.h"
#include "daemon/pass/pass_internal.h"

/* Whether `*logged` was behind; it catches up. */
static bool is_news(uint64_t *logged, uint64_t count)
{
    bool was_behind = count > *logged;
    *logged = sf_max(*logged, count);
    return was_behind;
}

void pass_log_incidents(pass *self)
{
    const char *name = self->dataset->name;
    const sf_load_stats *stats = pass_lock_stats(self);
    uint64_t rejected = stats->total.rejected;
    if (is_news(&self->logged.retries, stats->retries))
        log_warning("dataset '%s': %" PRIu64 " commands were run again; the last: %s", name,
                    stats->retries, stats->last_retry.message);
    if (is_news(&self->logged.left_behind, stats->left_behind))
        log_warning("dataset '%s': %" PRIu64 " ranks have lagged by max_rank_wait, and read again",
                    name, stats->left_behind);
    if (is_news(&self->logged.cache_warnings, stats->cache.warnings))
        log_warning("dataset '%s': the cache had trouble with %" PRIu64 " files; the last: %s",
                    name, stats->cache.warnings, stats->cache.last_warning.message);
    if (rejected <= self->dataset->load_spec.max_bad_lines &&
        is_news(&self->logged.rejected, rejected)) {
        sf_error first = stats->first_bad_line;
        sf_load_stats_blame(stats, 0, &first);
        log_warning("dataset '%s': skipped %" PRIu64 " bad lines; the first: %s", name, rejected,
                    first.message);
    }
    pass_unlock_stats(self);
}

void pass_end_load(pass *self)
{
    daemon_context *daemon = self->daemon;
    const char *name = self->dataset->name;
    if (self->frame)
        sf_close(&self->frame->pipe);
    if (self->error.result == SF_OK)
        pass_fit_remember(self);
    self->load_seconds = sf_seconds_since(self->started_ns);
    self->state = self->error.result == SF_OK ? PASS_READY : PASS_FAILED;
    if (self->state == PASS_FAILED) {
        memory_report_append(self, self->confined, &self->error);
        daemon->passes->failed_loads += self->error.result != SF_CANCELLED;
        log_error("dataset '%s': pass %" PRIu64 " failed: %s", name, self->id, self->error.message);
        return;
    }
    /* Not `self->dataset`: a reload that kept the dataset may have replaced the config since. */
    if (self->published && self->patterns.count == 0)
        config_dataset(daemon->config, name, NULL)->loaded_signature = self->files.signature;
    daemon->passes->loads++;
    pass_log_incidents(self);
}

static sf_result list_files(pass *self, sf_error *error)
{
    const dataset_config *dataset = self->dataset;
    const sf_strings *patterns = self->patterns.count ? &self->patterns : &dataset->files;
    sf_list_options how = config_list_options(dataset);
    sf_strings roots = {0};
    how.pool = self->daemon->pool;
    how.account = SF_FILES;
    if (self->frame)
        return sf_files_of_name(&how, FRAME_PATH, &self->files, error);
    if (self->directory)
        how.directory = self->directory;
    if (self->confined && self->patterns.count)
        how.roots = &roots;
    sf_result result = sf_roots_resolve(self->config->directory, &dataset->roots, &roots, error);
    if (result == SF_OK)
        result = config_list_files(dataset, &how, patterns, &self->files, &self->depends, error);
    sf_strings_free(&roots);
    return result;
}

static void prepare(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    if (self->error.result == SF_OK && self->kind->prepare)
        self->kind->prepare(self, &self->error);
}

static void on_prepared(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    if (self->error.result == SF_OK && self->cancelled)
        sf_error_set(&self->error, SF_CANCELLED, "the load was cancelled");
    self->state = PASS_LOADING;
    if (self->error.result == SF_OK)
        self->kind->start(self);
    else
        pass_end_load(self);
}

static void on_fit_settled(pass *self)
{
    self->load_spec.format_spec.omits_texts = self->fit.stored && !self->load_spec.cache.folder;
    async_work_run(&self->work, &self->daemon->completion_queue, prepare, on_prepared);
}

static sf_result load_fitter(const pass *self, dataset_config *dataset, pass **out, sf_error *error)
{
    return pass_load(self->daemon, &(load_params){.config = self->config, .dataset = dataset}, out,
                     error);
}

/* A fit is of all the files, so it comes before a kind takes its share of them. */
static void list(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    if (list_files(self, &self->error) == SF_OK && self->dataset->features.fitted.count)
        pass_fit_read(self, &self->error);
    else
        prepare(work);
}

static void on_listed(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    self->fit.settled = on_fit_settled;
    self->fit.load = load_fitter;
    if (self->dataset->features.fitted.count)
        pass_fit_settle(self);
    else
        on_prepared(work);
}

sf_result passes_check_count(daemon_context *daemon, sf_error *error)
{
    size_t count = 0;
    const pass *each;
    PASS_FOREACH (each, daemon)
        count += !pass_whole(each) && !each->evicted_for;
    if (count < daemon->config->max_passes || eviction_make_place(daemon))
        return SF_OK;
    return sf_fail(error, SF_LIMIT,
                   "there are %zu passes, and max_passes is %" PRIu64 ": release some", count,
                   daemon->config->max_passes);
}

static sf_result apply_params(pass *self, const load_params *params, sf_error *error)
{
    self->confined = params->confined;
    self->is_unlisted = params->unlisted || params->tolerant;
    self->fit.request = params->extends_fit  ? FIT_EXTEND
                        : params->fits_again ? FIT_AGAIN
                                             : FIT_ONCE;
    self->fit.is_kept = self->fit.request != FIT_ONCE || params->published ||
                        (!params->file_count && !params->tolerant);
    self->load_spec.cache.depends = &self->depends;
    self->load_spec.may_be_empty |= params->for_exchange;
    if (params->uncached)
        self->load_spec.cache.folder = NULL;
    if (params->tolerant)
        self->load_spec.max_bad_lines = UINT64_MAX;
    if (params->file_count && params->directory && !(self->directory = strdup(params->directory)))
        return sf_fail_memory(error);
    for (size_t i = 0; i < params->file_count; i++)
        if (!sf_strings_add(&self->patterns, params->files[i]))
            return sf_fail_memory(error);
    if (!params->from_frame)
        return SF_OK;
    if (!sf_strings_add(&self->patterns, FRAME_PATH))
        return sf_fail_memory(error);
    return frame_input_new(self->dataset, &self->load_spec, &self->frame, error);
}

json_t *pass_take_frame_pipe(pass *self, int *pipe)
{
    *pipe = self->frame->client_end;
    self->frame->client_end = -1;
    return frame_input_columns(self->frame);
}

sf_result pass_load(daemon_context *daemon, const load_params *params, pass **out, sf_error *error)
{
    dataset_config *dataset = params->dataset;
    if (!params->file_count && !params->from_frame && !dataset_has_input(dataset))
        return sf_fail(error, SF_INVALID, "dataset '%s' has no \"files\": name some to load",
                       dataset->name);
    if (params->fits_again && !dataset->features.fitted.count)
        return sf_fail(error, SF_INVALID,
                       "dataset '%s' has no vocabulary, standardize or quantiles to fit",
                       dataset->name);
    const pass_kind *kind = SF_CONTAINER_OF(dataset->mode, pass_kind, mode);
    if (params->file_count && kind->check_named_files)
        SF_TRY(kind->check_named_files(dataset, error));
    SF_TRY(passes_check_count(daemon, error));
    SF_TRY(pass_create(daemon, kind, params->config, dataset, out, error));
    pass *self = *out;
    if (apply_params(self, params, error) != SF_OK) {
        pass_destroy(self);
        return error->result;
    }
    self->published = params->published;
    if (kind->init)
        kind->init(self);
    async_work_run(&self->work, &daemon->completion_queue, list, on_listed);
    return SF_OK;
}
