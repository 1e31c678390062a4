#include "daemon/core/context.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/socket.h"

void daemon_update(daemon_context *daemon)
{
    daemon->advance(daemon);
    sf_close(&daemon->change_pipe[0]);
    sf_close(&daemon->change_pipe[1]);
}

sf_result daemon_change_fd(daemon_context *daemon, int *fd, sf_error *error)
{
    bool has_pipe = daemon->change_pipe[0] >= 0 || pipe2(daemon->change_pipe, O_CLOEXEC) == 0;
    *fd = has_pipe ? fcntl(daemon->change_pipe[0], F_DUPFD_CLOEXEC, 0) : -1;
    return *fd >= 0 ? SF_OK : sf_fail_errno(error, "cannot make a pipe");
}

static void after_completions(void *daemon)
{
    daemon_update(daemon);
}

sf_result daemon_context_open(daemon_context *daemon, unsigned threads, sf_error *error)
{
    daemon->started_ns = sf_now_ns();
    daemon->change_pipe[0] = daemon->change_pipe[1] = -1;
    SF_TRY(sf_workers_start(threads, &daemon->workers, error));
    int status = uv_loop_init(&daemon->loop);
    if (status == 0)
        status = completion_queue_open(&daemon->completion_queue, &daemon->loop, daemon->workers,
                                       after_completions, daemon);
    if (status != 0)
        return sf_fail(error, SF_SYSTEM, "cannot start the loop: %s", uv_strerror(status));
    daemon->loop.data = daemon;
    return SF_OK;
}

void daemon_context_close(daemon_context *daemon)
{
    if (daemon->loop.data) {
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
        uv_loop_close(&daemon->loop);
    }
    if (daemon->workers)
        sf_workers_stop(daemon->workers);
}

static void trim_to_limit(async_work *work)
{
    sf_pool_trim(SF_CONTAINER_OF(work, daemon_context, trim)->pool, UINT64_MAX);
}

static void trim_all(async_work *work)
{
    sf_pool_trim(SF_CONTAINER_OF(work, daemon_context, trim)->pool, 0);
}

static void on_trimmed(async_work *work)
{
    SF_CONTAINER_OF(work, daemon_context, trim)->is_trimming = false;
}

void daemon_trim(daemon_context *daemon, bool all)
{
    if (daemon->is_trimming)
        return;
    daemon->is_trimming = true;
    async_work_run(&daemon->trim, &daemon->completion_queue, all ? trim_all : trim_to_limit,
                   on_trimmed);
}

bool daemon_is_trimming(const daemon_context *daemon)
{
    return daemon->is_trimming;
}
