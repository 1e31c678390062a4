/* Starting a private daemon. Its standard input is its first connection, and it exits when that
 * closes. So there is no socket to wait for, and the daemon cannot miss its parent's death. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/socket.h"
#include "client/client.h"

#define CONFIG_FD 3
#define CONFIG_FD_PATH "/dev/fd/3"

/* Returns an errno. */
static int spawn(const sf_start_options *start, int connection, int config, pid_t *pid)
{
    const char *argv[10] = {start->program ? start->program : "slotfeedd", "--private", "--config",
                            config >= 0 ? CONFIG_FD_PATH : start->config_path};
    size_t count = 4;
    if (config >= 0)
        argv[count++] = "--directory=.";
    if (start->no_load)
        argv[count++] = "--no-load";
    if (start->socket) {
        argv[count++] = "--socket";
        argv[count++] = start->socket;
    }

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, connection, STDIN_FILENO);
    if (!failure && config >= 0)
        failure = posix_spawn_file_actions_adddup2(&actions, config, CONFIG_FD);
    if (!failure)
        failure = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

sf_result sf_start(const sf_start_options *given, const sf_client_options *options,
                   sf_client **client, sf_error *error)
{
    sf_start_options start = {0};
    SF_COPY_OPTIONS(&start, given);
    if (!start.config_path == !start.config_json)
        return sf_fail(error, SF_INVALID, "give one of config_path and config_json");

    int ends[2] = {-1, -1}, config = -1;
    pid_t daemon = 0;
    bool ready = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    if (ready && start.config_json) {
        config = memfd_create("slotfeed-config", MFD_CLOEXEC);
        ready = config >= 0 && dprintf(config, "%s", start.config_json) >= 0;
    }
    if (ready) {
        errno = spawn(&start, ends[1], config, &daemon);
        ready = errno == 0;
    }
    if (!ready) {
        sf_error_set_errno(error, "cannot start %s", start.program ? start.program : "slotfeedd");
        sf_close(&ends[0]);
    }
    sf_close(&ends[1]);
    sf_close(&config);
    return ready ? sf_client_new(ends[0], daemon, options, client, error) : SF_SYSTEM;
}
