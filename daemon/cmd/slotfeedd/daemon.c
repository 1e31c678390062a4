#include "daemon/cmd/slotfeedd/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/config/file.h"
#include "daemon/core/log.h"
#include "daemon/op/async_op.h"
#include "daemon/pass/load.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/reader/reader.h"
#include "daemon/server/connection.h"
#include "daemon/server/listener.h"
#include "daemon/server/metrics.h"
#include "daemon/service/reload.h"
#include "daemon/service/systemd.h"
#include "daemon/table/tables.h"
#include "gpu/backend.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct program {
    uv_signal_t signals[SF_COUNT(handled_signals)];
    uv_timer_t watchdog;
    listener *listener;
    metrics *metrics;
};

static bool has_work_left(const daemon_context *daemon)
{
    return passes_first(daemon) || !readers_have_ended(daemon) || reload_is_under_way(daemon) ||
           async_ops_exist(daemon) || tables_are_being_freed(daemon) || daemon_is_trimming(daemon);
}

static void advance(daemon_context *daemon)
{
    reload_advance(daemon);
    budgets_follow_config(daemon);
    rendezvous_expire(daemon);
    tables_advance(daemon);
    async_ops_advance(daemon);
    passes_collect(daemon);
    if (!daemon->stopping)
        readers_watch_idle(daemon);
    else if (!has_work_left(daemon))
        completion_queue_close(&daemon->completion_queue); /* the last handle: the loop ends */
}

static void stop(daemon_context *daemon)
{
    struct program *self = daemon->program;
    if (daemon->stopping)
        return;
    daemon->stopping = true;
    for (size_t i = 0; i < SF_COUNT(handled_signals); i++)
        uv_close((uv_handle_t *)&self->signals[i], NULL); /* a second signal kills */
    signal(SIGHUP, SIG_IGN); /* but a late reload must not cut a save short */
    tables_stop(daemon);
    systemd_stopping(daemon, &self->watchdog);
    metrics_close(daemon, self->metrics);
    listener_close(daemon, self->listener);
    connections_hang_up(daemon);
    readers_stop(daemon);
    pass *each;
    PASS_FOREACH (each, daemon)
        pass_release(each);
    daemon_update(daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
    daemon_context *daemon = handle->loop->data;
    if (number == SIGHUP) {
        reload_ask(daemon);
        daemon_update(daemon);
    } else {
        log_info("stopping");
        stop(daemon);
    }
}

static sf_result load_all(daemon_context *daemon, sf_error *error)
{
    config *settings = daemon->config;
    for (size_t i = 0; i < settings->datasets.count; i++) {
        load_params params = {
            .config = settings, .dataset = &settings->datasets.at[i], .published = true};
        pass *loading;
        if (dataset_has_input(params.dataset))
            SF_TRY(pass_load(daemon, &params, &loading, error));
    }
    return SF_OK;
}

static sf_result start_serving(daemon_context *daemon, sf_error *error)
{
    const daemon_options *options = &daemon->options;
    struct program *self = daemon->program;
    const char *socket = options->socket;
    if (!socket && !options->is_private)
        socket = daemon->config->socket;
    if (socket)
        SF_TRY(listener_open(daemon, socket, &self->listener, error));
    if (options->is_private)
        SF_TRY(connection_open(daemon, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), true, error));
    else
        SF_TRY(metrics_open(daemon, &self->metrics, error));
    if (!options->no_load)
        SF_TRY(load_all(daemon, error));
    daemon_update(daemon);
    if (socket)
        log_info("listening on %s with %u threads", daemon->socket_address,
                 (unsigned)daemon->config->threads);
    systemd_ready(daemon, NULL);
    return SF_OK;
}

/* After it, only `stop` ends the loop. */
static sf_result open_modules(daemon_context *daemon, sf_error *error)
{
    struct program *self = daemon->program = calloc(1, sizeof *self);
    if (!self || !(daemon->devices = sf_gpu_backend_new()) || !budgets_open(daemon) ||
        !rendezvous_open(daemon) || !reloader_open(daemon) || !connections_open(daemon) ||
        !async_ops_open(daemon))
        return sf_fail_memory(error);
    SF_TRY(daemon_context_open(daemon, (unsigned)daemon->config->threads, error));
    sf_result result = passes_open(daemon, error);
    if (result == SF_OK && !(readers_open(daemon) && tables_open(daemon)))
        result = sf_fail_memory(error);
    if (result != SF_OK) {
        completion_queue_close(&daemon->completion_queue);
        return result;
    }
    for (size_t i = 0; i < SF_COUNT(handled_signals); i++) {
        uv_signal_init(&daemon->loop, &self->signals[i]);
        uv_signal_start(&self->signals[i], on_signal, handled_signals[i]);
    }
    systemd_open(daemon, &self->watchdog);
    return SF_OK;
}

sf_result daemon_start(daemon_context *daemon, const daemon_options *options, config *first,
                       sf_error *error)
{
    *daemon = (daemon_context){.options = *options,
                               .config = first,
                               .pool = sf_pool_new(first->memory_limit, first->recycle_limit),
                               .advance = advance,
                               .stop = stop};
    if (!daemon->pool)
        return sf_fail_memory(error);
    SF_TRY(config_memory_charge(&first->memory, daemon->pool, error));
    SF_TRY(open_modules(daemon, error));
    sf_result result = start_serving(daemon, error);
    if (result != SF_OK)
        stop(daemon);
    return result;
}

void daemon_run(daemon_context *daemon)
{
    daemon_context_close(daemon);
    connections_close(daemon);
    reloader_close(daemon);
    tables_close(daemon);
    async_ops_close(daemon);
    readers_close(daemon);
    rendezvous_close(daemon);
    passes_close(daemon);
    config_unreference(daemon->config);
    budgets_close(daemon);
    if (daemon->devices)
        daemon->devices->free(daemon->devices);
    free(daemon->program);
    sf_pool_free(daemon->pool);
}
