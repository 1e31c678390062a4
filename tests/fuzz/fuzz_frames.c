/* The input is all that a client sends to a daemon of its own, in this process. The client is made
 * an admin and not the owner, so the files that it names are confined to the working directory's
 * corpus/data, which seeds.py fills. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/cmd/slotfeedd/daemon.h"
#include "daemon/config/file.h"
#include "daemon/core/log.h"
#include "daemon/pass/describe.h"
#include "support.h"

#define ADMIN 61000

static const char settings[] = "{\"threads\": 1, \"memory_limit\": \"16MiB\", \"datasets\": {"
                               "\"d\": {\"slots\": [{\"name\": \"a\"}], \"files\": "
                               "\"corpus/data\", \"roots\": \"corpus/data\","
                               "        \"admins\": 61000, \"download_command\": \"false\"},"
                               "\"s\": {\"like\": \"d\", \"mode\": \"stream\"}},"
                               "\"tables\": {\"t\": {\"width\": 1, \"writers\": 61000}}}";

static bool is_client_demoted;

/* Takes the place of the C library's, so that the daemon sees its client as ADMIN. */
int getsockopt(int fd, int level, int name, void *value, socklen_t *bytes)
{
    int result = (int)syscall(SYS_getsockopt, fd, level, name, value, bytes);
    if (result == 0 && level == SOL_SOCKET && name == SO_PEERCRED) {
        ((struct ucred *)value)->uid = ADMIN;
        is_client_demoted = true;
    }
    return result;
}

static json_int_t status_count(daemon_context *daemon, const char *key)
{
    json_t *status = passes_describe(daemon, &(peer){.uid = geteuid()});
    json_int_t count = json_integer_value(json_object_get(status, key));
    json_decref(status);
    return count;
}

/* Until the daemon has answered all and hung up. Dropping each reply's descriptor closes any
 * reader. */
static void converse(daemon_context *daemon, int fd)
{
    char replies[4096];
    while (!daemon->stopping) {
        uv_run(&daemon->loop, UV_RUN_NOWAIT);
        recv(fd, replies, sizeof replies, MSG_DONTWAIT);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memory_file file = file_of(settings, sizeof settings - 1);
    daemon_options options = {.config_path = file.path, .directory = ".", .is_private = true};
    daemon_context daemon;
    config *first;
    sf_error error;
    int ends[2];
    static bool has_log; /* a process has one, with one thread */
    if (!has_log)
        log_open(true);
    has_log = true;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && dup2(ends[1], STDIN_FILENO) == 0);
    CHECK(config_read(file.path, ".", NULL, &first, &error) == SF_OK);
    CHECK(daemon_start(&daemon, &options, first, &error) == SF_OK);
    CHECK(is_client_demoted);
    while (status_count(&daemon, "loads") + status_count(&daemon, "failed_loads") < 2)
        uv_run(&daemon.loop, UV_RUN_ONCE);
    CHECK(status_count(&daemon, "loads") == 2);

    send(ends[0], data, size, MSG_DONTWAIT);
    shutdown(ends[0], SHUT_WR);
    converse(&daemon, ends[0]);
    close(ends[0]);
    daemon_run(&daemon);
    close(ends[1]);
    close(file.fd);
    return 0;
}
