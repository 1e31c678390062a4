#include "connection.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"
#include "jobs.h"
#include "log.h"
#include "passes.h"
#include "requests.h"

void connection_refuse(int fd, const sf_error *error)
{
    Sfp__Reply reply = SFP__REPLY__INIT;
    reply.result = error->result;
    reply.message = (char *)error->message;
    sf_bytes frame = {0};
    sf_error ignored;
    if (sf_frame_pack(&reply.base, SF_MAX_REPLY_BYTES, &frame, &ignored) == SF_OK)
        sf_frame_send(fd, &frame, &(size_t){0}, -1, &ignored);
    free(frame.at);
}

static sf_result take_request(connection *self, sf_error *error)
{
    ProtobufCMessage *request;
    SF_TRY(sf_frame_receive(self->fd, &sfp__request__descriptor, SF_MAX_REQUEST_BYTES,
                            &self->incoming, &request, NULL, error));
    sf_result result =
        request_answer(self, (const Sfp__Request *)request, &self->outgoing, &self->passing, error);
    protobuf_c_message_free_unpacked(request, NULL);
    return result;
}

/* One request a turn, and none while a reply is unsent: a client that floods or never reads costs
 * the others little time and the daemon no memory. */
static void on_ready(uv_poll_t *poll, int status, int events)
{
    connection *self = SF_OWNER(poll, connection, poll);
    daemon_state *daemon = self->daemon;
    sf_error error;
    sf_result result = status < 0             ? SF_DISCONNECTED
                       : self->outgoing.count ? SF_OK
                                              : take_request(self, &error);
    if (result == SF_OK)
        result = sf_frame_send(self->fd, &self->outgoing, &self->sent, self->passing, &error);
    if (result == SF_OK) {
        self->outgoing.count = self->sent = 0;
        sf_close(&self->passing);
    }
    if (result == SF_OK || result == SF_PENDING) {
        uv_poll_start(poll, self->outgoing.count ? UV_WRITABLE : UV_READABLE, on_ready);
        return;
    }
    if (result != SF_DISCONNECTED) {
        log_warning("dropping the client with pid %d: %s", (int)self->pid, error.message);
        if (self->sent == 0)
            connection_refuse(self->fd, &error);
    }
    bool changes_anything = self->holds.count || daemon->rounds;
    if (self->is_lifeline)
        daemon_stop(daemon);
    else
        connection_close(self);
    if (changes_anything)
        daemon_settle(daemon);
}

sf_result connection_open(daemon_state *daemon, int fd, bool is_lifeline, sf_error *error)
{
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    connection *self = malloc(sizeof *self);
    if (self)
        *self = (connection){daemon,
                             ++daemon->last_connection,
                             peer.pid,
                             .fd = fd,
                             .is_lifeline = is_lifeline,
                             .passing = -1,
                             .next = daemon->connections};
    int status = self ? uv_poll_init(&daemon->loop, &self->poll, fd) : UV_ENOMEM;
    if (status != 0) {
        free(self);
        sf_close(&fd);
        return sf_fail(error, SF_SYSTEM, "cannot serve a client: %s", uv_strerror(status));
    }
    daemon->connections = self;
    uv_poll_start(&self->poll, UV_READABLE, on_ready);
    return SF_OK;
}

static void on_closed(uv_handle_t *handle)
{
    connection *self = SF_OWNER(handle, connection, poll);
    free(self->holds.at);
    free(self->incoming.at);
    free(self->outgoing.at);
    free(self);
}

void connection_close(connection *self)
{
    connection **link = &self->daemon->connections;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    while (self->holds.count)
        pass_drop_hold(self->daemon, self->holds.at[--self->holds.count]);
    jobs_forget(self->daemon, self->id);
    uv_close((uv_handle_t *)&self->poll, on_closed);
    sf_close(&self->fd);
    sf_close(&self->passing);
}
