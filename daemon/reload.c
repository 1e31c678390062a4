#include "reload.h"

#include <stdlib.h>
#include <string.h>

#include "log.h"
#include "passes.h"

typedef struct reload {
    daemon_state *daemon;
    uint64_t number;
    bool reading; /* a worker has the rest */
    config *config;
    sf_error error;
    errand errand;
} reload;

uint64_t reload_ask(daemon_state *daemon)
{
    return ++daemon->reloads_asked;
}

static void read_config(errand *trip)
{
    reload *self = SF_OWNER(trip, reload, errand);
    const daemon_options *options = &self->daemon->options;
    if (config_read(options->config_path, options->directory, &self->config, &self->error) == SF_OK)
        config_sign_files(self->config, &self->error);
}

static bool same_definition(const config *a_config, const dataset_config *a, const config *b_config,
                            const dataset_config *b)
{
    return a && b && json_equal(a->definition, b->definition) &&
           strcmp(a_config->directory, b_config->directory) == 0;
}

static sf_result stage_loads(reload *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    const daemon_options *options = &daemon->options;
    if (!options->socket && !options->is_private &&
        strcmp(self->config->socket, daemon->config->socket) != 0)
        return sf_fail(error, SF_INVALID, "socket: changing it needs a restart");

    for (size_t i = 0; i < self->config->datasets.count; i++) {
        dataset_config *new = &self->config->datasets.at[i];
        const dataset_config *old = config_dataset(daemon->config, new->name, NULL);
        if (options->no_load || new->files.count == 0 ||
            (same_definition(daemon->config, old, self->config, new) &&
             old->loaded_signature == new->loaded_signature))
            continue;
        pass *loading;
        SF_TRY(pass_load(daemon, &(load_order){self->config, .dataset = new}, &loading, error));
        loading->staged = true;
    }
    return SF_OK;
}

static void on_config_read(errand *trip)
{
    reload *self = SF_OWNER(trip, reload, errand);
    self->reading = false;
    if (self->error.result == SF_OK && self->number == self->daemon->reloads_asked &&
        !self->daemon->stopping)
        stage_loads(self, &self->error);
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

static sf_result commit(reload *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    config *new = self->config;
    SF_TRY(sf_workers_resize(daemon->workers, (unsigned)new->threads, error));
    sf_pool_set_limits(daemon->pool, new->memory_limit, new->recycle_limit);
    daemon_trim(daemon, false);
    for (pass *each = daemon->passes; each; each = each->next) {
        const dataset_config *now = config_dataset(new, each->dataset->name, NULL);
        each->listed = (each->listed || each->staged) && !each->released &&
                       same_definition(each->config, each->dataset, new, now);
    }
    self->config = daemon->config;
    daemon->config = new;
    return SF_OK;
}

static void discard(daemon_state *daemon)
{
    for (pass *each = daemon->passes; each; each = each->next)
        each->staged = false;
    config_unreference(daemon->reload->config);
    free(daemon->reload);
    daemon->reload = NULL;
}

static void report(daemon_state *daemon, const sf_error *outcome)
{
    daemon->reloads_ended = daemon->reloads_asked;
    daemon->reload_outcome = *outcome;
    if (outcome->result == SF_OK) {
        log_info("reloaded");
    } else {
        sf_error_within(&daemon->reload_outcome, "the reload changed nothing");
        log_error("%s", daemon->reload_outcome.message);
    }
}

static void begin(daemon_state *daemon)
{
    reload *self = daemon->reload = malloc(sizeof *self);
    if (!self) {
        report(daemon, &(sf_error){SF_SYSTEM, "out of memory"});
        return;
    }
    *self = (reload){daemon, daemon->reloads_asked, .reading = true};
    errand_run(&self->errand, &daemon->mailbox, read_config, on_config_read);
}

void reload_advance(daemon_state *daemon)
{
    reload *self = daemon->reload;
    if (self && self->reading)
        return;
    if (self && self->number == daemon->reloads_asked && !daemon->stopping) {
        sf_result result = self->error.result;
        if (result == SF_OK && (result = staged_outcome(daemon, &self->error)) == SF_PENDING)
            return;
        if (result == SF_OK)
            commit(self, &self->error);
        report(daemon, &self->error);
    }
    if (self)
        discard(daemon);
    if (daemon->reloads_ended < daemon->reloads_asked && !daemon->stopping)
        begin(daemon);
}
