#include "daemon/server/metrics.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "base/socket.h"
#include "daemon/config/config.h"
#include "daemon/status/prometheus.h"
#include "daemon/status/status.h"

enum {
    MAX_SCRAPERS = 16,
    SCRAPER_SECONDS = 10
};

struct metrics {
    struct MHD_Daemon *server;
    uv_poll_t poll;
    uv_timer_t timer;
    char address[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

static enum MHD_Result respond(struct MHD_Connection *scraper, unsigned code, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (char *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result queued = MHD_queue_response(scraper, code, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result answer(void *daemon, struct MHD_Connection *scraper, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_bytes, void **state)
{
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 || strcmp(path, "/metrics") != 0)
        return respond(scraper, MHD_HTTP_NOT_FOUND, "there is only GET /metrics\n");
    json_t *status = status_of_daemon(daemon, &(peer){.uid = 0});
    char *text = status ? prometheus_text(status) : NULL;
    enum MHD_Result queued = text ? respond(scraper, MHD_HTTP_OK, text) : MHD_NO;
    free(text);
    json_decref(status);
    return queued;
}

static void serve(uv_timer_t *timer)
{
    metrics *self = SF_CONTAINER_OF(timer, metrics, timer);
    MHD_UNSIGNED_LONG_LONG milliseconds;
    MHD_run(self->server);
    if (MHD_get_timeout(self->server, &milliseconds) == MHD_YES)
        uv_timer_start(timer, serve, sf_max(milliseconds, 1), 0);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    serve(&SF_CONTAINER_OF(poll, metrics, poll)->timer);
}

static sf_result listen_at(metrics *self, ip_address address, int *fd, sf_error *error)
{
    char host[INET6_ADDRSTRLEN] = "", port[sizeof "65535"] = "";
    *fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(*fd, &address.any, sizeof address) != 0 || listen(*fd, MAX_SCRAPERS) != 0 ||
        getsockname(*fd, &address.any, &(socklen_t){sizeof address}) != 0)
        return sf_fail_errno(error, "metrics: cannot listen on port %u",
                             ntohs(address.v4.sin_port));
    getnameinfo(&address.any, sizeof address, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(self->address, sizeof self->address,
             address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return SF_OK;
}

static sf_result start_server(metrics *self, daemon_context *daemon, sf_error *error)
{
    int fd;
    sf_result result = listen_at(self, daemon->config->metrics, &fd, error);
    if (result == SF_OK)
        self->server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, daemon,
                                        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                                        (unsigned)MAX_SCRAPERS, MHD_OPTION_CONNECTION_TIMEOUT,
                                        (unsigned)SCRAPER_SECONDS, MHD_OPTION_END);
    if (!self->server)
        sf_close(&fd);
    SF_TRY(result);
    if (!self->server ||
        uv_poll_init(&daemon->loop, &self->poll,
                     MHD_get_daemon_info(self->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0)
        return sf_fail(error, SF_SYSTEM, "metrics: cannot start the HTTP server");
    return SF_OK;
}

sf_result metrics_open(daemon_context *daemon, metrics **out, sf_error *error)
{
    if (daemon->config->metrics.any.sa_family == AF_UNSPEC)
        return SF_OK;
    metrics *self = calloc(1, sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    sf_result result = start_server(self, daemon, error);
    if (result != SF_OK) {
        MHD_stop_daemon(self->server);
        free(self);
        return result;
    }
    uv_timer_init(&daemon->loop, &self->timer);
    uv_poll_start(&self->poll, UV_READABLE, on_readable);
    daemon->metrics_address = self->address;
    *out = self;
    return SF_OK;
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(SF_CONTAINER_OF(timer, metrics, timer));
}

static void on_poll_closed(uv_handle_t *poll)
{
    uv_close((uv_handle_t *)&SF_CONTAINER_OF(poll, metrics, poll)->timer, on_timer_closed);
}

void metrics_close(daemon_context *daemon, metrics *self)
{
    if (!self)
        return;
    uv_timer_stop(&self->timer);
    uv_close((uv_handle_t *)&self->poll, on_poll_closed);
    MHD_stop_daemon(self->server);
    daemon->metrics_address = NULL;
}
