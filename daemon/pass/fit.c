#include "daemon/pass/fit.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/pass/pass_internal.h"

static const feature_config *features_of(const pass *self)
{
    return &self->dataset->features;
}

static sf_result blame_file(const dataset_config *dataset, sf_result result, sf_error *error)
{
    if (result == SF_OK)
        return SF_OK;
    sf_error cause = *error;
    bool is_unsuited = result == SF_DATA || result == SF_INVALID || result == SF_NOT_FOUND;
    return sf_fail(error, is_unsuited ? SF_INVALID : result, "datasets.%s.fit.file: %s: %s%s%s%s",
                   dataset->name, dataset->features.fit_file, cause.message,
                   is_unsuited ? "; name another file, or replace this one with `slotfeedctl fit "
                               : "",
                   is_unsuited ? dataset->name : "", is_unsuited ? "`" : "");
}

sf_result pass_fit_adopt(pass *self, stored_fit *fit, sf_error *error)
{
    const feature_config *features = features_of(self);
    if (!(self->fit.stored = stored_fit_reference(fit)))
        return SF_OK;
    sf_result result = sf_fit_applier_open(&self->fit.applier, &features->fitted, &fit->fit, error);
    return features->fit_file ? blame_file(self->dataset, result, error) : result;
}

static sf_result take(pass *self, stored_fit *found, sf_error *error)
{
    if (self->fit.request == FIT_ONCE)
        return pass_fit_adopt(self, found, error);
    self->fit.earlier = stored_fit_reference(found);
    return SF_OK;
}

sf_result pass_fit_read(pass *self, sf_error *error)
{
    const char *path = features_of(self)->fit_file;
    stored_fit *found = NULL;
    if (path && self->fit.request != FIT_AGAIN)
        SF_TRY(blame_file(self->dataset, stored_fit_read(path, self->daemon->pool, &found, error),
                          error));
    sf_result result = take(self, found, error);
    stored_fit_unreference(found);
    return result;
}

void pass_fit_remember(pass *self)
{
    const feature_config *features = features_of(self);
    if ((self->fit.step.done || self->fit.is_cached) && self->fit.is_kept && !features->fit_file &&
        !remembered_fits_put(&self->daemon->passes->fits, self->dataset->name, features->fit_digest,
                             self->fit.stored))
        (void)sf_fail_memory(&self->error);
}

/* ---- Fitting ---- */

/* Hosts that fit the same files get the same bytes, so one may leave the writing to another. */
static sf_result save(pass *self, const stored_fit *made, sf_error *error)
{
    const char *path = features_of(self)->fit_file;
    sf_result result = path && self->fit.is_kept ? stored_fit_write(made, path, error) : SF_OK;
    if (result == SF_PENDING && self->fit.request == FIT_ONCE)
        *error = (sf_error){.result = result = SF_OK};
    return blame_file(self->dataset, result == SF_PENDING ? SF_SYSTEM : result, error);
}

static sf_result on_fitted(sf_fit_step *step, const sf_fitter *fitter, sf_error *error)
{
    pass *self = SF_CONTAINER_OF(step, pass, fit.step);
    if (!sf_fitter_records(fitter) && step->split != SF_NO_SPLIT)
        return sf_fail(error, SF_DATA,
                       "datasets.%s.fit.split: the split '%s' is empty, so there is nothing to fit",
                       self->dataset->name, step->splits->at[step->split].name);
    if (!sf_fitter_records(fitter))
        return sf_fail(error, SF_DATA, "there are no records to fit");
    stored_fit *made;
    SF_TRY(stored_fit_make(fitter, self->daemon->pool, &made, error));
    sf_result result = save(self, made, error);
    if (result == SF_OK)
        result = pass_fit_adopt(self, made, error);
    stored_fit_unreference(made);
    return result;
}

sf_result pass_fit_open_step(pass *self, const sf_region *labels, sf_error *error)
{
    const feature_config *features = features_of(self);
    sf_fit_step_close(&self->fit.step);
    self->fit.step = (sf_fit_step){.fitted = &features->fitted,
                                   .earlier = self->fit.earlier ? &self->fit.earlier->fit : NULL,
                                   .splits = &features->splits,
                                   .split = features->fit_split,
                                   .labels = labels,
                                   .done = on_fitted};
    sf_result result = sf_fit_step_open(&self->fit.step, self->daemon->pool,
                                        sf_workers_count(self->daemon->workers), error);
    if (result == SF_INVALID)
        sf_error_within(error, "the fit cannot be extended");
    return result;
}

static void free_scan(async_work *work)
{
    sf_memory_pass_free(SF_CONTAINER_OF(work, pass, work)->fit.scan);
}

static void on_scan_freed(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    self->fit.scan = NULL;
    self->fit.settled(self);
}

static void end_scan(pass *self)
{
    self->state = PASS_LISTING;
    async_work_run(&self->work, &self->daemon->completion_queue, free_scan, on_scan_freed);
}

static void on_scanned(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    self->error = *sf_memory_pass_outcome(self->fit.scan);
    end_scan(self);
}

static sf_result start_scan(pass *self, sf_error *error)
{
    sf_resources shared = pass_resources(self);
    sf_load_spec spec = self->load_spec;
    SF_TRY(pass_fit_open_step(self, NULL, error));
    shared.maps = NULL;
    spec.rewriter = &self->fit.step.rewriter;
    spec.may_be_empty = false;
    spec.merge_key = spec.group_key = (sf_group_key){.kind = SF_BY_NOTHING};
    SF_TRY(sf_memory_pass_new(&shared, &spec, &self->fit.scan, error));
    sf_memory_pass_add_step(self->fit.scan, &self->fit.step.step);
    self->state = PASS_LOADING;
    sf_task *done =
        async_work_prepare(&self->work, &self->daemon->completion_queue, NULL, on_scanned);
    return sf_memory_pass_load(self->fit.scan, &self->files, done, error);
}

/* ---- Waiting for another pass ---- */

static bool shares_fit(const feature_config *one, const feature_config *other)
{
    return one->fit_file && other->fit_file
               ? strcmp(one->fit_file, other->fit_file) == 0
               : one->fit_file == other->fit_file && one->fit_digest == other->fit_digest;
}

/* A pass of the owner waits only for older ones, so there is no cycle. */
static sf_result find_fitter(pass *self, pass **fitter, sf_error *error)
{
    dataset_config *owner = (dataset_config *)features_of(self)->fit_owner;
    PASS_FOREACH (*fitter, self->daemon)
        if (pass_is_loading(*fitter) && (*fitter)->fit.is_kept && !(*fitter)->cancelled &&
            strcmp((*fitter)->dataset->name, owner->name) == 0 &&
            shares_fit(features_of(*fitter), features_of(self)) &&
            (owner != self->dataset || (*fitter)->serial < self->serial))
            return SF_OK;
    if (owner == self->dataset)
        return SF_OK;
    return self->fit.load(self, owner, fitter, error);
}

static void await_fitter(pass *self)
{
    const pass *fitter = self->fit.fitter.pass;
    if (pass_is_loading(fitter) && !self->cancelled)
        return;
    if (fitter->state == PASS_READY) {
        pass_fit_adopt(self, fitter->fit.stored, &self->error);
    } else if (fitter->state == PASS_FAILED &&
               strcmp(fitter->dataset->name, self->dataset->name) != 0) {
        self->error = fitter->error;
        sf_error_within(&self->error, "its fit comes from dataset '%s'", fitter->dataset->name);
    }
    pass_ref_drop(&self->fit.fitter);
    if (self->fit.stored)
        self->fit.settled(self);
    else
        pass_fit_settle(self);
    completion_queue_wake(&self->daemon->completion_queue); /* for those who wait on it */
}

static void read_again(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    pass_fit_read(self, &self->error);
}

static void on_read_again(async_work *work)
{
    pass *self = SF_CONTAINER_OF(work, pass, work);
    pass_fit_settle(self);
}

/* SF_PENDING if something has been started that will go on with it. */
static sf_result settle(pass *self, sf_error *error)
{
    const feature_config *features = features_of(self);
    const dataset_config *dataset = self->dataset;
    const remembered_fit *remembered =
        features->fit_file ? NULL
                           : remembered_fits_find(&self->daemon->passes->fits, dataset->name);
    if (remembered && self->fit.request != FIT_AGAIN &&
        (remembered->digest == features->fit_digest || self->fit.request == FIT_EXTEND))
        SF_TRY(take(self, remembered->fit, error));
    if (self->fit.stored)
        return SF_OK;
    if (self->fit.request == FIT_ONCE) {
        pass *fitter;
        if (features->fit_file && access(features->fit_file, F_OK) == 0) { /* since it was read */
            async_work_run(&self->work, &self->daemon->completion_queue, read_again, on_read_again);
            return SF_PENDING;
        }
        if (dataset->share.is_on && !dataset->share.hosts)
            return sf_fail(
                error, SF_INVALID,
                "datasets.%s.fit.file: %s is missing, and a host that fitted its own files would "
                "differ from the others: make it with `slotfeedctl fit %s FILE...`, and copy it to "
                "each",
                dataset->name, features->fit_file, dataset->name);
        SF_TRY(find_fitter(self, &fitter, error));
        if (fitter) {
            self->fit.update = await_fitter;
            self->fit.fitter.role = PASS_USE;
            pass_ref_take(&self->fit.fitter, fitter);
            return SF_PENDING;
        }
    }
    if (!pass_can(self, REREADS_FILES) && !dataset->share.hosts)
        return SF_OK;
    sf_result result = start_scan(self, error);
    if (result != SF_OK && self->fit.scan)
        end_scan(self);
    return self->fit.scan ? SF_PENDING : result;
}

void pass_fit_settle(pass *self)
{
    if (self->error.result != SF_OK || self->cancelled || settle(self, &self->error) != SF_PENDING)
        self->fit.settled(self);
}

sf_result fit_files_check(const config *settings, sf_error *error)
{
    sf_pool *pool = sf_pool_new(settings->memory_limit, 0);
    sf_result result = pool ? SF_OK : sf_fail_memory(error);
    for (size_t i = 0; result == SF_OK && i < settings->datasets.count; i++) {
        const dataset_config *dataset = &settings->datasets.at[i];
        stored_fit *found = NULL;
        sf_fit_applier applier = {0};
        if (dataset->features.fit_file && dataset->features.fitted.count)
            result = stored_fit_read(dataset->features.fit_file, pool, &found, error);
        if (found)
            result = sf_fit_applier_open(&applier, &dataset->features.fitted, &found->fit, error);
        result = blame_file(dataset, result, error);
        sf_fit_applier_close(&applier);
        stored_fit_unreference(found);
    }
    if (pool)
        sf_pool_free(pool);
    return result;
}
