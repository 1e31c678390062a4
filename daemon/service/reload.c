#include "daemon/service/reload.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/config/file.h"
#include "daemon/core/log.h"
#include "daemon/core/to_json.h"
#include "daemon/pass/standby.h"
#include "daemon/service/systemd.h"
#include "daemon/table/tables.h"

typedef struct {
    daemon_context *daemon; /* NULL between reloads */
    config *config;         /* the one that the standby passes are of */
    standby_state standby;
    uint64_t answers; /* its outcome is that of the requests up to this one */

    /* Each further request has the config read again, while the loads go on. */
    uint64_t last_read; /* the last request before that began */
    bool is_reading;    /* a worker has the rest */
    config *incoming;
    sf_error error;
    async_work work;
} reload;

struct reloader {
    reload current;
    uint64_t asked, answered; /* requests */
    sf_error outcome;         /* of the last reload */
};

/* ---- Reading the config ---- */

static void read_config(async_work *work)
{
    reload *self = SF_CONTAINER_OF(work, reload, work);
    const daemon_options *options = &self->daemon->options;
    sf_pool *pool = self->daemon->pool;
    if (config_read(options->config_path, options->directory, pool, &self->incoming,
                    &self->error) == SF_OK)
        config_sign_files(self->incoming, pool, &self->error);
}

/* The first key that has changed and that only a start reads, or NULL. */
static const char *needs_restart(const daemon_context *daemon, const config *new)
{
    const config *old = daemon->config;
    if (daemon->options.is_private)
        return NULL;
    if (!daemon->options.socket && strcmp(new->socket, old->socket) != 0)
        return "socket";
    if (new->socket_group != old->socket_group)
        return "socket_group";
    if (memcmp(&new->metrics.v6, &old->metrics.v6, sizeof new->metrics.v6) != 0)
        return "metrics";
    return NULL;
}

static sf_result start_standby_loads(reload *self, sf_error *error)
{
    daemon_context *daemon = self->daemon;
    const char *fixed = needs_restart(daemon, self->config);
    if (fixed)
        return sf_fail(error, SF_INVALID, "%s: changing it needs a restart", fixed);
    SF_TRY(tables_check_reload(daemon, self->config, error));
    /* The limit may have been raised for these very loads. */
    uint64_t limit = sf_max(daemon->config->memory_limit, self->config->memory_limit);
    sf_pool_set_limits(daemon->pool, limit, daemon->config->recycle_limit);
    return standby_load(&self->standby, daemon, self->config, error);
}

static void on_config_read(async_work *work)
{
    reload *self = SF_CONTAINER_OF(work, reload, work);
    self->is_reading = false;
    self->standby.is_stale = false;
    config_unreference(self->config);
    self->config = self->incoming;
    self->incoming = NULL;
    if (self->error.result == SF_OK && !self->daemon->stopping)
        start_standby_loads(self, &self->error);
    if (!self->standby.is_stale)
        self->answers = self->last_read;
}

static void start_reading(reload *self)
{
    self->last_read = self->daemon->reloader->asked;
    self->is_reading = true;
    async_work_run(&self->work, &self->daemon->completion_queue, read_config, on_config_read);
}

/* ---- The end ---- */

/* Under a limit lower than what is held, readers would fail as soon as they needed a byte more. */
static sf_result check_memory(daemon_context *daemon, const config *new, sf_error *error)
{
    sf_pool_usage usage = sf_pool_get_usage(daemon->pool);
    uint64_t kept =
        usage.rings + usage.streams + usage.tables + usage.files + standby_kept_bytes(daemon, new);
    if (kept <= new->memory_limit)
        return SF_OK;
    return sf_fail(error, SF_LIMIT,
                   "memory_limit: %s is below the %s that passes, tables and readers would hold",
                   sf_format_size(new->memory_limit).text, sf_format_size(kept).text);
}

static sf_result commit(reload *self, sf_error *error)
{
    daemon_context *daemon = self->daemon;
    config *new = self->config;
    SF_TRY(check_memory(daemon, new, error));
    SF_TRY(tables_check_reload(daemon, new, error));
    SF_TRY(sf_workers_resize(daemon->workers, (unsigned)new->threads, error));
    standby_commit(daemon, new);
    self->config = daemon->config;
    daemon->config = new;
    return SF_OK;
}

static void report(const reload *self)
{
    struct reloader *all = self->daemon->reloader;
    all->answered = self->answers;
    all->outcome = self->error;
    bool is_refused = self->error.result != SF_OK;
    if (is_refused) {
        sf_error_within(&all->outcome, "the reload changed nothing");
        log_error("%s", all->outcome.message);
    } else {
        log_info("reloaded");
    }
    if (all->answered == all->asked)
        systemd_ready(self->daemon, is_refused ? all->outcome.message : NULL);
}

/* Returns whether it has an outcome. */
static bool try_to_finish(reload *self)
{
    sf_result result = self->error.result;
    if (result == SF_OK)
        result = standby_outcome(self->daemon, &self->error);
    if (result == SF_PENDING) {
        if (self->last_read < self->daemon->reloader->asked)
            start_reading(self);
        return false;
    }
    if (result == SF_OK)
        commit(self, &self->error);
    report(self);
    return true;
}

static void end(reload *self)
{
    daemon_context *daemon = self->daemon;
    standby_end(daemon);
    sf_pool_set_limits(daemon->pool, daemon->config->memory_limit, daemon->config->recycle_limit);
    daemon_trim(daemon, false);
    config_unreference(self->config);
    *self = (reload){0};
}

void reload_advance(daemon_context *daemon)
{
    struct reloader *all = daemon->reloader;
    reload *self = &all->current;
    if (self->daemon) {
        if (self->is_reading || (!daemon->stopping && !try_to_finish(self)))
            return;
        end(self);
    }
    if (all->answered < all->asked && !daemon->stopping) {
        self->daemon = daemon;
        start_reading(self);
    }
}

/* ---- Requests ---- */

bool reloader_open(daemon_context *daemon)
{
    daemon->reloader = calloc(1, sizeof *daemon->reloader);
    return daemon->reloader != NULL;
}

void reloader_close(daemon_context *daemon)
{
    free(daemon->reloader);
}

uint64_t reload_ask(daemon_context *daemon)
{
    systemd_reloading(daemon);
    return ++daemon->reloader->asked;
}

sf_result reload_outcome(const daemon_context *daemon, uint64_t number, sf_error *error)
{
    if (daemon->reloader->answered < number)
        return sf_fail(error, SF_PENDING, "the reload is under way");
    *error = daemon->reloader->outcome;
    return error->result;
}

bool reload_is_under_way(const daemon_context *daemon)
{
    return daemon->reloader->current.daemon != NULL;
}

json_t *reload_describe(const daemon_context *daemon, bool with_error)
{
    const struct reloader *all = daemon->reloader;
    return OBJECT({"ended", count_to_json(all->answered)},
                  {"under_way", json_boolean(reload_is_under_way(daemon))},
                  {"error", with_error ? error_to_json(&all->outcome) : json_null()});
}
