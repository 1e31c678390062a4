#include "passes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "log.h"

static pass *pass_of(errand *self)
{
    return SF_OWNER(self, pass, errand);
}

static bool is_loading(const pass *self)
{
    return self->state == PASS_LISTING || self->state == PASS_LOADING;
}

/* ---- Loading ---- */

static void log_skipped_lines(const pass *self)
{
    for (size_t i = 0; i < self->contents.files.list.count && !self->tolerant; i++) {
        const sf_tally *tally = &self->contents.tallies[i];
        if (tally->rejected)
            log_warning("dataset '%s': skipped %" PRIu64 " bad lines; the first: %s:%" PRIu64
                        ": %s",
                        self->dataset->name, tally->rejected, self->contents.files.list.at[i].path,
                        tally->bad.at->line, tally->bad.at->reason);
    }
}

/* A reload that left the dataset as it was may have replaced the config since the load began. */
static void note_signature(const pass *self, uint64_t signature)
{
    if (self->listed && self->files.count == 0)
        config_dataset(self->daemon->config, self->dataset->name, NULL)->loaded_signature =
            signature;
}

static void end_load(pass *self)
{
    self->load_seconds = sf_seconds_since(self->started_ns);
    self->state = self->error.result == SF_OK ? PASS_READY : PASS_FAILED;
    if (self->state == PASS_FAILED) {
        note_signature(self, 0); /* so that a reload tries again */
        log_error("dataset '%s': pass %" PRIu64 " failed: %s", self->dataset->name, self->id,
                  self->error.message);
        return;
    }
    log_skipped_lines(self);
    log_info("dataset '%s': pass %" PRIu64 " has %" PRIu64
             " records from %zu files, in %s and %.2f s",
             self->dataset->name, self->id, self->contents.blocks.records,
             self->contents.files.list.count, sf_format_size(sf_pass_bytes(&self->contents)).text,
             self->load_seconds);
}

static void on_loaded(errand *trip)
{
    pass *self = pass_of(trip);
    self->progress = sf_loader_progress(self->loader);
    sf_loader_finish(self->loader, &self->error);
    self->loader = NULL;
    end_load(self);
}

static void list_files(errand *trip)
{
    pass *self = pass_of(trip);
    const dataset_config *dataset = self->dataset;
    if (self->files.count)
        sf_files_expand(self->directory, self->files.at, self->files.count, &self->contents.files,
                        &self->error);
    else
        sf_files_expand(self->config->directory, dataset->files.at, dataset->files.count,
                        &self->contents.files, &self->error);
}

static void on_listed(errand *trip)
{
    pass *self = pass_of(trip);
    daemon_state *daemon = self->daemon;
    const sf_recipe recipe = {
        .schema = &self->dataset->schema,
        .command = self->dataset->command,
        .directory = self->config->directory,
        .max_bad_lines = self->tolerant ? UINT64_MAX : self->dataset->max_bad_lines,
        .max_commands = (unsigned)self->config->max_commands,
        .chunk_bytes = SF_CHUNK_BYTES,
        .portable = self->config->portable_parser,
    };
    note_signature(self, self->contents.files.signature);
    sf_task *done = errand_prepare(trip, &daemon->mailbox, NULL, on_loaded);
    if (self->error.result != SF_OK ||
        sf_loader_start(daemon->workers, daemon->pool, &recipe, &self->contents, done,
                        &self->loader, &self->error) != SF_OK) {
        end_load(self);
        return;
    }
    self->state = PASS_LOADING;
    if (self->cancelled)
        sf_loader_cancel(self->loader);
}

static void free_pass(pass *self)
{
    for (size_t i = 0; i < self->files.count; i++)
        free(self->files.at[i]);
    free(self->files.at);
    free(self->directory);
    config_unreference(self->config);
    free(self);
}

static bool copy_files(pass *self, const load_order *order)
{
    self->directory = strdup(order->directory ? order->directory : order->config->directory);
    if (!self->directory || !sf_vec_reserve(&self->files, order->file_count))
        return false;
    for (size_t i = 0; i < order->file_count; i++)
        if (!(self->files.at[self->files.count++] = strdup(order->files[i])))
            return false;
    return true;
}

sf_result pass_load(daemon_state *daemon, const load_order *order, pass **out, sf_error *error)
{
    if (!order->file_count && !order->dataset->files.count)
        return sf_fail(error, SF_INVALID, "dataset '%s' has no \"files\": name some to load",
                       order->dataset->name);
    pass *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (pass){.id = ++daemon->last_pass,
                   .daemon = daemon,
                   .config = config_reference(order->config),
                   .dataset = order->dataset,
                   .listed = order->listed,
                   .tolerant = order->tolerant,
                   .started_ns = sf_now_ns(),
                   .next = daemon->passes};
    if (!copy_files(self, order)) {
        free_pass(self);
        return sf_fail_memory(error);
    }
    daemon->passes = *out = self;
    errand_run(&self->errand, &daemon->mailbox, list_files, on_listed);
    return SF_OK;
}

/* ---- Finding ---- */

static pass *find_id(const daemon_state *daemon, uint64_t id)
{
    for (pass *each = daemon->passes; each; each = each->next)
        if (each->id == id && each->state != PASS_FREEING)
            return each;
    return NULL;
}

sf_result pass_by_id(daemon_state *daemon, uint64_t id, pass **out, sf_error *error)
{
    if ((*out = find_id(daemon, id)))
        return SF_OK;
    return sf_fail(error, SF_NOT_FOUND, "pass %" PRIu64 " %s", id,
                   id && id <= daemon->last_pass ? "was released or replaced" : "does not exist");
}

static int preference(const pass *self)
{
    return self->state == PASS_READY ? 2 : is_loading(self);
}

sf_result pass_by_name(daemon_state *daemon, const char *dataset, pass **out, sf_error *error)
{
    *out = NULL;
    for (pass *each = daemon->passes; each; each = each->next)
        if (each->listed && strcmp(each->dataset->name, dataset) == 0 &&
            (!*out || preference(each) > preference(*out)))
            *out = each;
    if (*out)
        return SF_OK;
    if (!config_dataset(daemon->config, dataset, error))
        return SF_NOT_FOUND;
    return sf_fail(error, SF_NOT_FOUND, "dataset '%s' has no pass: load it first", dataset);
}

sf_result pass_outcome(const pass *self, sf_error *error)
{
    if (is_loading(self))
        return sf_fail(error, SF_PENDING, "pass %" PRIu64 " is still loading", self->id);
    *error = self->error;
    return error->result;
}

sf_progress pass_progress(const pass *self)
{
    return self->loader ? sf_loader_progress(self->loader) : self->progress;
}

/* ---- Letting go ---- */

void pass_cancel(pass *self)
{
    if (self->loader && !self->cancelled)
        sf_loader_cancel(self->loader);
    self->cancelled = true;
}

void pass_release(pass *self)
{
    self->released = true;
    self->listed = false;
    self->holds = 0;
    pass_cancel(self);
}

void pass_drop_hold(daemon_state *daemon, uint64_t id)
{
    pass *held = find_id(daemon, id);
    if (held && !held->released)
        held->holds--;
}

/* A ready pass replaces all older ones that have ended; a failure replaces only older failures. */
static bool is_replaced(const daemon_state *daemon, const pass *self)
{
    for (const pass *newer = daemon->passes; newer != self; newer = newer->next)
        if (newer->listed && (newer->state == PASS_READY || newer->state == self->state) &&
            strcmp(newer->dataset->name, self->dataset->name) == 0)
            return true;
    return false;
}

static void free_contents(errand *trip)
{
    sf_pass_free(&pass_of(trip)->contents);
}

static void on_freed(errand *trip)
{
    pass *self = pass_of(trip), **link = &self->daemon->passes;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    free_pass(self);
}

void passes_sweep(daemon_state *daemon)
{
    for (pass *each = daemon->passes; each; each = each->next) {
        if (each->listed && !is_loading(each) && is_replaced(daemon, each))
            each->listed = false;
        if (each->listed || each->staged || each->holds || each->readers ||
            each->state == PASS_FREEING)
            continue;
        if (is_loading(each)) {
            pass_cancel(each);
        } else {
            each->state = PASS_FREEING;
            errand_run(&each->errand, &daemon->mailbox, free_contents, on_freed);
        }
    }
}
