#include "daemon/core/context.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"
#include "daemon/core/log.h"
#include "daemon/pass/pass.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/reader/reader.h"
#include "daemon/server/connection.h"
#include "daemon/server/listener.h"
#include "daemon/server/metrics.h"
#include "daemon/service/reload.h"
#include "daemon/service/systemd.h"
#include "daemon/table/files.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

sf_result daemon_change_fd(daemon_state *daemon, int *fd, sf_error *error)
{
    if ((daemon->notice[0] < 0 && pipe2(daemon->notice, O_CLOEXEC) != 0) ||
        (*fd = fcntl(daemon->notice[0], F_DUPFD_CLOEXEC, 0)) < 0)
        return sf_fail_errno(error, "cannot make a pipe");
    return SF_OK;
}

void daemon_update(daemon_state *daemon)
{
    reload_advance(daemon);
    budgets_follow_config(daemon);
    rendezvous_expire(daemon);
    if (daemon->stopping)
        table_files_save_on_stop(daemon);
    tables_collect(daemon);
    if (!daemon->stopping)
        table_files_open_all(daemon);
    async_ops_advance(daemon);
    passes_collect(daemon);
    if (!daemon->stopping)
        readers_watch_idle(daemon);
    sf_close(&daemon->notice[0]);
    sf_close(&daemon->notice[1]);
    if (daemon->stopping && !daemon->passes && !daemon->readers && !daemon->reload &&
        !daemon->async_ops && !daemon->tables_being_freed && !daemon->trimming)
        completion_queue_close(&daemon->completion_queue); /* the last handle: the loop ends */
}

static void trim_to_limit(async_work *self)
{
    sf_pool_trim(SF_CONTAINER_OF(self, daemon_state, trim)->pool, UINT64_MAX);
}

static void trim_all(async_work *self)
{
    sf_pool_trim(SF_CONTAINER_OF(self, daemon_state, trim)->pool, 0);
}

static void on_trimmed(async_work *self)
{
    SF_CONTAINER_OF(self, daemon_state, trim)->trimming = false;
}

void daemon_trim(daemon_state *daemon, bool all)
{
    if (!daemon->trimming)
        async_work_run(&daemon->trim, &daemon->completion_queue, all ? trim_all : trim_to_limit,
                       on_trimmed);
    daemon->trimming = true;
}

void daemon_stop(daemon_state *daemon)
{
    if (daemon->stopping)
        return;
    daemon->stopping = true;
    for (size_t i = 0; i < SF_COUNT(handled_signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL); /* a second signal kills */
    signal(SIGHUP, SIG_IGN); /* but a late reload must not cut a save short */
    uv_close((uv_handle_t *)&daemon->idle_timer, NULL);
    uv_close((uv_handle_t *)&daemon->rank_timer, NULL);
    systemd_stopping(daemon);
    metrics_close(daemon);
    listener_close(daemon);
    while (daemon->connections)
        connection_close(daemon->connections);
    readers_stop(daemon);
    for (pass *each = daemon->passes; each; each = each->next)
        pass_release(each);
    daemon_update(daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
    daemon_state *daemon = handle->loop->data;
    if (number == SIGHUP) {
        reload_ask(daemon);
        daemon_update(daemon);
    } else {
        log_info("stopping");
        daemon_stop(daemon);
    }
}

static void after_errands(void *daemon)
{
    daemon_update(daemon);
}

static sf_result open_doors(daemon_state *daemon, sf_error *error)
{
    const daemon_options *options = &daemon->options;
    config *settings = daemon->config;
    const char *socket =
        options->socket || options->is_private ? options->socket : settings->socket;
    if (socket)
        SF_TRY(listener_open(daemon, socket, error));
    SF_TRY(options->is_private
               ? connection_open(daemon, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), true, error)
               : metrics_open(daemon, error));
    for (size_t i = 0; i < settings->datasets.count && !options->no_load; i++) {
        pass *loading;
        if (settings->datasets.at[i].files.count)
            SF_TRY(pass_load(daemon,
                             &(load_params){settings, &settings->datasets.at[i], .listed = true},
                             &loading, error));
    }
    daemon_update(daemon);
    if (socket)
        log_info("listening on %s with %u threads", listener_path(daemon),
                 (unsigned)settings->threads);
    systemd_ready(daemon);
    return SF_OK;
}

static sf_result open_loop(daemon_state *daemon, sf_error *error)
{
    int status = uv_loop_init(&daemon->loop);
    if (status == 0)
        status = completion_queue_open(&daemon->completion_queue, &daemon->loop, daemon->workers,
                                       after_errands, daemon);
    if (status != 0)
        return sf_fail(error, SF_SYSTEM, "cannot start the loop: %s", uv_strerror(status));
    daemon->loop.data = daemon;
    for (size_t i = 0; i < SF_COUNT(handled_signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
    uv_timer_init(&daemon->loop, &daemon->idle_timer);
    uv_timer_init(&daemon->loop, &daemon->rank_timer);
    systemd_open(daemon);
    return SF_OK;
}

sf_result daemon_start(daemon_state *daemon, const daemon_options *options, config *first,
                       sf_error *error)
{
    *daemon = (daemon_state){
        .options = *options,
        .config = first,
        .started_ns = sf_now_ns(),
        .pool = sf_pool_new(first->memory_limit, first->recycle_limit),
        .residents = {PTHREAD_MUTEX_INITIALIZER, NULL},
        .notice = {-1, -1},
    };
    if (!daemon->pool)
        return sf_fail_memory(error);
    SF_TRY(config_memory_charge(&first->memory, daemon->pool, error));
    SF_TRY(sf_workers_start((unsigned)first->threads, &daemon->workers, error));
    sf_semaphore_init(&daemon->commands, daemon->workers, first->max_commands);
    SF_TRY(sf_mapped_files_start(daemon->pool, &daemon->maps, error));
    SF_TRY(open_loop(daemon, error));
    sf_result result = open_doors(daemon, error);
    if (result != SF_OK)
        daemon_stop(daemon);
    return result;
}

void daemon_run(daemon_state *daemon)
{
    if (daemon->loop.data) {
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
        uv_loop_close(&daemon->loop);
    }
    if (daemon->workers)
        sf_workers_stop(daemon->workers);
    sf_mapped_files_stop(daemon->maps);
    config_unreference(daemon->config);
    budgets_free(daemon);
    sf_pool_free(daemon->pool);
}
