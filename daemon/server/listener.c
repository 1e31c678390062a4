#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/socket.h"
#include "daemon/config/config.h"
#include "daemon/core/log.h"
#include "daemon/server/connection.h"

enum {
    PAUSE_MS = 200
};

struct listener {
    uv_poll_t poll;
    uv_timer_t pause; /* while accepting fails, the socket stays readable and would spin */
    int fd;
    bool owns_file;
    char path[sizeof((sf_address){0}.name.sun_path)];
};

static void on_readable(uv_poll_t *poll, int status, int events);

static void on_pause_over(uv_timer_t *timer)
{
    uv_poll_start(&SF_CONTAINER_OF(timer, listener, pause)->poll, UV_READABLE, on_readable);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    listener *self = SF_CONTAINER_OF(poll, listener, poll);
    sf_error error;
    int fd = accept4(self->fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        log_warning("cannot accept a client: %s", strerror(errno));
        uv_poll_stop(poll);
        uv_timer_start(&self->pause, on_pause_over, PAUSE_MS, 0);
    } else if (fd >= 0 && connection_open(poll->loop->data, fd, false, &error) != SF_OK) {
        log_warning("%s", error.message);
    }
}

static bool is_stale(const char *path, const sf_address *address)
{
    struct stat file;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool stale = lstat(path, &file) == 0 && S_ISSOCK(file.st_mode) && probe >= 0 &&
                 connect(probe, (const struct sockaddr *)&address->name, address->length) != 0 &&
                 errno == ECONNREFUSED;
    sf_close(&probe);
    return stale;
}

/* The folder is locked meanwhile: two daemons that start together must not both find it stale. */
static sf_result bind_and_listen(listener *self, const sf_address *address, sf_error *error)
{
    char copy[sizeof self->path];
    int folder = -1;
    if (self->path[0] != '@') {
        folder = open(dirname(memcpy(copy, self->path, sizeof copy)), O_RDONLY | O_CLOEXEC);
        flock(folder, LOCK_EX);
        if (is_stale(self->path, address))
            unlink(self->path);
    }
    self->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    fchmod(self->fd, 0600); /* bind gives the file this mode */
    bool listening =
        self->fd >= 0 &&
        bind(self->fd, (const struct sockaddr *)&address->name, address->length) == 0 &&
        listen(self->fd, SOMAXCONN) == 0;
    sf_result result = SF_OK;
    if (!listening && errno == EADDRINUSE)
        result = sf_fail(error, SF_SYSTEM,
                         "cannot listen on %s: another daemon is there, or it is not a socket",
                         self->path);
    else if (!listening)
        result = sf_fail_errno(error, "cannot listen on %s", self->path);
    sf_close(&folder);
    self->owns_file = listening && self->path[0] != '@';
    return result;
}

static sf_result create_socket(listener *self, const char *path, gid_t group, sf_error *error)
{
    sf_address address;
    SF_TRY(sf_address_parse(path, &address, error));
    memcpy(self->path, path, strlen(path) + 1);
    SF_TRY(bind_and_listen(self, &address, error));
    if (self->owns_file && group != NO_GROUP &&
        (chown(path, (uid_t)-1, group) != 0 || chmod(path, 0660) != 0))
        return sf_fail_errno(error, "cannot give %s to socket_group %u", path, group);
    return SF_OK;
}

static sf_result adopt_socket(listener *self, int count, sf_error *error)
{
    struct sockaddr_un name = {0};
    self->fd = SD_LISTEN_FDS_START;
    if (count != 1 || sd_is_socket(self->fd, AF_UNIX, SOCK_STREAM, true) <= 0 ||
        getsockname(self->fd, (struct sockaddr *)&name, &(socklen_t){sizeof name}) != 0)
        return sf_fail(error, SF_INVALID,
                       "the socket unit must have one ListenStream, a Unix socket");
    memcpy(self->path, name.sun_path, sizeof self->path - 1);
    if (!self->path[0])
        self->path[0] = '@';
    return SF_OK;
}

static void close_socket(listener *self)
{
    if (self->owns_file)
        unlink(self->path);
    sf_close(&self->fd);
}

sf_result listener_open(daemon_context *daemon, const char *path, listener **out, sf_error *error)
{
    listener *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (listener){.fd = -1};
    int given = daemon->options.is_private ? 0 : sd_listen_fds(true);
    sf_result result = given > 0 ? adopt_socket(self, given, error)
                                 : create_socket(self, path, daemon->config->socket_group, error);
    if (result == SF_OK && uv_poll_init(&daemon->loop, &self->poll, self->fd) != 0)
        result = sf_fail(error, SF_SYSTEM, "cannot watch %s", self->path);
    if (result != SF_OK) {
        close_socket(self);
        free(self);
        return result;
    }
    uv_timer_init(&daemon->loop, &self->pause);
    uv_poll_start(&self->poll, UV_READABLE, on_readable);
    daemon->socket_address = self->path;
    *out = self;
    return SF_OK;
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(SF_CONTAINER_OF(timer, listener, pause));
}

static void on_poll_closed(uv_handle_t *poll)
{
    uv_close((uv_handle_t *)&SF_CONTAINER_OF(poll, listener, poll)->pause, on_timer_closed);
}

void listener_close(daemon_context *daemon, listener *self)
{
    if (!self)
        return;
    uv_timer_stop(&self->pause);
    uv_close((uv_handle_t *)&self->poll, on_poll_closed);
    close_socket(self);
    daemon->socket_address = NULL;
}
