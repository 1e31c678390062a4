#include "daemon/service/reload.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/core/log.h"
#include "daemon/pass/pass.h"
#include "daemon/service/systemd.h"
#include "daemon/table/table.h"

typedef struct reload {
    daemon_state *daemon;
    config *config;     /* the one whose loads are staged */
    uint64_t answers;   /* its outcome is that of the requests up to this one */
    bool has_restarted; /* a load, because its files had changed */
    bool is_stale;      /* a load of `config` is of older files than were listed last */

    /* Each further request has the config read again, while the loads go on. */
    uint64_t last_read; /* the last request before that began */
    bool reading;       /* a worker has the rest */
    config *incoming;
    sf_error error;
    async_work async_work;
} reload;

uint64_t reload_ask(daemon_state *daemon)
{
    systemd_reloading(daemon);
    return ++daemon->reloads_asked;
}

static void read_config(async_work *trip)
{
    reload *self = SF_CONTAINER_OF(trip, reload, async_work);
    const daemon_options *options = &self->daemon->options;
    if (config_read(options->config_path, options->directory, self->daemon->pool, &self->incoming,
                    &self->error) == SF_OK)
        config_sign_files(self->incoming, self->daemon->pool, &self->error);
}

static bool same_definition(const config *a_config, const dataset_config *a, const config *b_config,
                            const dataset_config *b)
{
    return a && b && json_equal(a->definition, b->definition) &&
           strcmp(a_config->directory, b_config->directory) == 0;
}

/* The first key that has changed and that only a start reads, or NULL. */
static const char *needs_restart(const daemon_state *daemon, const config *new)
{
    const config *old = daemon->config;
    if (daemon->options.is_private)
        return NULL;
    if (!daemon->options.socket && strcmp(new->socket, old->socket) != 0)
        return "socket";
    if (new->socket_group != old->socket_group)
        return "socket_group";
    return memcmp(&new->metrics.v6, &old->metrics.v6, sizeof new->metrics.v6) != 0 ? "metrics"
                                                                                   : NULL;
}

static bool is_being_loaded(const daemon_state *daemon, const dataset_config *dataset)
{
    for (const pass *each = daemon->passes; each; each = each->next)
        if (each->listed && each->state == PASS_LOADING && !each->cancelled &&
            each->files.signature == dataset->loaded_signature &&
            strcmp(each->dataset->name, dataset->name) == 0)
            return true;
    return false;
}

/* Its dataset in the new config, unless that has changed. */
static dataset_config *successor(const pass *self, const config *new)
{
    dataset_config *now = config_dataset(new, self->dataset->name, NULL);
    return same_definition(self->config, self->dataset, new, now) ? now : NULL;
}

/* A new timeout or number of retries may be meant for a load that is stuck. */
static bool can_join(const pass *staged, const dataset_config *now)
{
    return now && !staged->cancelled && staged->state != PASS_FAILED &&
           staged->load_spec.timeout_ns == now->load_spec.timeout_ns &&
           staged->load_spec.retries == now->load_spec.retries;
}

/* Keeps the staged loads that the config just read would only begin again. Changed files restart
 * loads once; after that a load runs to its end and another reload follows, or else no data would
 * land while files and requests kept coming. */
static void join_staged_loads(reload *self)
{
    bool may_restart = !self->has_restarted;
    for (pass *each = self->daemon->passes; each; each = each->next) {
        if (!each->staged)
            continue;
        dataset_config *now = successor(each, self->config);
        uint64_t signature = each->dataset->loaded_signature;
        if (!can_join(each, now)) {
            each->staged = false;
        } else if (signature != now->loaded_signature && may_restart) {
            each->staged = false;
            self->has_restarted = true;
        } else {
            self->is_stale |= signature != now->loaded_signature;
            now->loaded_signature = signature;
            now->is_staged = true;
        }
    }
}

static sf_result stage_loads(reload *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    const daemon_options *options = &daemon->options;
    const char *fixed = needs_restart(daemon, self->config);
    if (fixed)
        return sf_fail(error, SF_INVALID, "%s: changing it needs a restart", fixed);
    SF_TRY(tables_check_reload(daemon, self->config, error));

    /* The limit may have been raised for these very loads. */
    sf_pool_set_limits(daemon->pool,
                       sf_max(daemon->config->memory_limit, self->config->memory_limit),
                       daemon->config->recycle_limit);
    join_staged_loads(self);
    for (size_t i = 0; i < self->config->datasets.count; i++) {
        dataset_config *new = &self->config->datasets.at[i];
        const dataset_config *old = config_dataset(daemon->config, new->name, NULL);
        if (options->no_load || new->files.count == 0 || new->is_staged)
            continue;
        if (same_definition(daemon->config, old, self->config, new) &&
            (old->loaded_signature == new->loaded_signature || is_being_loaded(daemon, new))) {
            new->loaded_signature = old->loaded_signature;
            continue;
        }
        pass *loading;
        SF_TRY(pass_load(daemon, &(load_params){self->config, .dataset = new}, &loading, error));
        loading->staged = new->is_staged = true;
    }
    return SF_OK;
}

static void on_config_read(async_work *trip)
{
    reload *self = SF_CONTAINER_OF(trip, reload, async_work);
    self->reading = false;
    self->is_stale = false;
    config_unreference(self->config);
    self->config = self->incoming;
    self->incoming = NULL;
    if (self->error.result == SF_OK && !self->daemon->stopping)
        stage_loads(self, &self->error);
    if (!self->is_stale)
        self->answers = self->last_read;
}

static void read_again(reload *self)
{
    self->last_read = self->daemon->reloads_asked;
    self->reading = true;
    async_work_run(&self->async_work, &self->daemon->completion_queue, read_config, on_config_read);
}

/* Fails as soon as one load has, without waiting for the rest. */
static sf_result staged_outcome(const daemon_state *daemon, sf_error *error)
{
    sf_result outcome = SF_OK;
    for (const pass *each = daemon->passes; each; each = each->next) {
        sf_error why;
        sf_result result = each->staged ? pass_outcome(each, &why) : SF_OK;
        if (result == SF_PENDING) {
            outcome = SF_PENDING;
        } else if (result != SF_OK) {
            *error = why;
            sf_error_within(error, "dataset '%s'", each->dataset->name);
            return result;
        }
    }
    return outcome;
}

static bool stays_listed(const pass *self, const config *new)
{
    return (self->listed || self->staged) && !self->released && successor(self, new);
}

static bool is_restaged(const pass *self, const config *new)
{
    return !self->staged && successor(self, new)->is_staged;
}

/* Under a limit lower than what is held, readers would fail as soon as they needed a byte more. */
static sf_result check_memory(daemon_state *daemon, const config *new, sf_error *error)
{
    sf_pool_usage usage = sf_pool_get_usage(daemon->pool);
    uint64_t kept = usage.rings + usage.streams + usage.tables + usage.files;
    for (pass *each = daemon->passes; each; each = each->next)
        if (!each->stream && (each->readers || each->holds || each->borrowers ||
                              (stays_listed(each, new) && !is_restaged(each, new))))
            kept += pass_bytes(each);
    if (kept <= new->memory_limit)
        return SF_OK;
    return sf_fail(error, SF_LIMIT,
                   "memory_limit: %s is below the %s that passes, tables and readers would hold",
                   sf_format_size(new->memory_limit).text, sf_format_size(kept).text);
}

static sf_result commit(reload *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    config *new = self->config;
    SF_TRY(check_memory(daemon, new, error));
    SF_TRY(tables_check_reload(daemon, new, error));
    SF_TRY(sf_workers_resize(daemon->workers, (unsigned)new->threads, error));
    sf_semaphore_resize(&daemon->commands, new->max_commands);
    for (pass *each = daemon->passes; each; each = each->next) {
        const dataset_config *now = successor(each, new);
        each->listed = stays_listed(each, new);
        each->outdated |= !now;
        if (each->stream && now)
            sf_stream_set_limits(each->stream, new->max_commands, now->stream_buffer);
    }
    self->config = daemon->config;
    daemon->config = new;
    return SF_OK;
}

static void discard(daemon_state *daemon)
{
    for (pass *each = daemon->passes; each; each = each->next)
        each->staged = false;
    sf_pool_set_limits(daemon->pool, daemon->config->memory_limit, daemon->config->recycle_limit);
    daemon_trim(daemon, false);
    config_unreference(daemon->reload->config);
    free(daemon->reload);
    daemon->reload = NULL;
}

static void report(daemon_state *daemon, uint64_t answered, const sf_error *outcome)
{
    daemon->reloads_ended = answered;
    daemon->reload_outcome = *outcome;
    if (outcome->result == SF_OK) {
        log_info("reloaded");
    } else {
        sf_error_within(&daemon->reload_outcome, "the reload changed nothing");
        log_error("%s", daemon->reload_outcome.message);
    }
    if (answered == daemon->reloads_asked)
        systemd_ready(daemon);
}

static void begin(daemon_state *daemon)
{
    reload *self = daemon->reload = malloc(sizeof *self);
    if (!self) {
        report(daemon, daemon->reloads_asked, &(sf_error){SF_SYSTEM, "out of memory"});
        return;
    }
    *self = (reload){.daemon = daemon};
    read_again(self);
}

void reload_advance(daemon_state *daemon)
{
    reload *self = daemon->reload;
    if (self && self->reading)
        return;
    if (self && !daemon->stopping) {
        sf_result result = self->error.result;
        if (result == SF_OK && (result = staged_outcome(daemon, &self->error)) == SF_PENDING) {
            if (self->last_read < daemon->reloads_asked)
                read_again(self);
            return;
        }
        if (result == SF_OK)
            commit(self, &self->error);
        report(daemon, self->answers, &self->error);
    }
    if (self)
        discard(daemon);
    if (daemon->reloads_ended < daemon->reloads_asked && !daemon->stopping)
        begin(daemon);
}
