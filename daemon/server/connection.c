#include "daemon/server/connection.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"
#include "daemon/core/log.h"
#include "daemon/op/async_op.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/server/requests.h"

#define KEPT_BYTES (64 * SF_KIB) /* of a buffer, between messages */

typedef struct connection {
    client_state state;
    uv_poll_t poll;
    int fd;
    bool is_lifeline;
    sf_bytes incoming, outgoing;
    uint64_t charged; /* for those, to the client's budget */
    size_t sent;
    int passing; /* a descriptor that goes with `outgoing` */
    LIST_ENTRY(connection) link;
} connection;

LIST_HEAD(connections, connection);

static void shrink(sf_bytes *buffer)
{
    if (buffer->count == 0 && buffer->capacity > KEPT_BYTES) {
        free(buffer->at);
        *buffer = (sf_bytes){0};
    }
}

static void refund(connection *self)
{
    if (self->charged)
        sf_pool_refund(self->state.client.budget->pool, SF_BUFFERS, self->charged);
    self->charged = 0;
}

/* A client decides how long a message stays half sent or half read, so a large one counts against
 * its budget meanwhile. Small ones are free, or a full memory would keep status out. */
static sf_result charge_for_waiting(connection *self, sf_error *error)
{
    uint64_t bytes = self->incoming.capacity + self->outgoing.capacity;
    if (self->state.client.budget->is_owners || bytes <= 2 * KEPT_BYTES || bytes <= self->charged)
        return SF_PENDING;
    SF_TRY(
        sf_pool_charge(self->state.client.budget->pool, SF_BUFFERS, bytes - self->charged, error));
    self->charged = bytes;
    return SF_PENDING;
}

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
    sf_result result = request_answer(&self->state, (const Sfp__Request *)request, &self->outgoing,
                                      &self->passing, error);
    protobuf_c_message_free_unpacked(request, NULL);
    return result;
}

static bool is_replying(const connection *self)
{
    return self->outgoing.count || self->state.description;
}

static sf_result send_reply(connection *self, sf_error *error)
{
    if (!self->state.description)
        return sf_frame_send(self->fd, &self->outgoing, &self->sent, self->passing, error);
    SF_TRY(description_continue(self->state.description, self->fd, error));
    description_free(self->state.description);
    self->state.description = NULL;
    return SF_OK;
}

static void free_connection(uv_handle_t *handle)
{
    connection *self = SF_CONTAINER_OF(handle, connection, poll);
    free(self->incoming.at);
    free(self->outgoing.at);
    description_free(self->state.description);
    free(self);
}

/* Returns whether the client leaves anything for daemon_update to collect. */
static bool close_connection(connection *self)
{
    daemon_context *daemon = self->state.daemon;
    client *gone = &self->state.client;
    bool has_left_any = self->state.holds.count || async_ops_exist(daemon);
    holds_free(&self->state.holds);
    has_left_any |= rendezvous_forget(daemon, gone);
    async_ops_discard_all(daemon, gone);
    refund(self);
    client_leave(gone);
    LIST_REMOVE(self, link);
    uv_close((uv_handle_t *)&self->poll, free_connection);
    sf_close(&self->fd);
    sf_close(&self->passing);
    return has_left_any;
}

/* One request a turn, and none while a reply is unsent: a client that floods or never reads costs
 * the others little time and the daemon no memory. */
static sf_result take_turn(connection *self, sf_error *error)
{
    if (!is_replying(self))
        SF_TRY(take_request(self, error));
    SF_TRY(send_reply(self, error));
    self->outgoing.count = self->sent = 0;
    sf_close(&self->passing);
    shrink(&self->incoming);
    shrink(&self->outgoing);
    refund(self);
    return SF_OK;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    connection *self = SF_CONTAINER_OF(poll, connection, poll);
    daemon_context *daemon = self->state.daemon;
    sf_error error;
    sf_result result = status < 0 ? SF_DISCONNECTED : take_turn(self, &error);
    if (result == SF_PENDING)
        result = charge_for_waiting(self, &error);
    if (result == SF_OK || result == SF_PENDING) {
        uv_poll_start(poll, is_replying(self) ? UV_WRITABLE : UV_READABLE, on_ready);
        return;
    }
    if (result != SF_DISCONNECTED) {
        log_warning("dropping the client with pid %d: %s", (int)self->state.client.who.pid,
                    error.message);
        if (self->sent == 0)
            connection_refuse(self->fd, &error);
    }
    if (self->is_lifeline)
        daemon->stop(daemon);
    else if (close_connection(self))
        daemon_update(daemon);
}

static sf_result admit(connection *self, sf_error *error)
{
    daemon_context *daemon = self->state.daemon;
    sf_result result = client_admit(daemon, self->fd, &self->state.client, error);
    int status = result == SF_OK ? uv_poll_init(&daemon->loop, &self->poll, self->fd) : 0;
    if (status != 0)
        result = sf_fail(error, SF_SYSTEM, "cannot serve a client: %s", uv_strerror(status));
    if (result != SF_OK)
        client_leave(&self->state.client);
    return result;
}

sf_result connection_open(daemon_context *daemon, int fd, bool is_lifeline, sf_error *error)
{
    connection *self = malloc(sizeof *self);
    if (self)
        *self = (connection){
            .state.daemon = daemon, .fd = fd, .is_lifeline = is_lifeline, .passing = -1};
    sf_result result = self ? admit(self, error) : sf_fail_memory(error);
    if (result == SF_OK) {
        LIST_INSERT_HEAD(daemon->connections, self, link);
        uv_poll_start(&self->poll, UV_READABLE, on_ready);
        return SF_OK;
    }
    connection_refuse(fd, error);
    sf_close(&fd);
    free(self);
    return result;
}

bool connections_open(daemon_context *daemon)
{
    daemon->connections = calloc(1, sizeof *daemon->connections);
    return daemon->connections != NULL;
}

void connections_hang_up(daemon_context *daemon)
{
    while (!LIST_EMPTY(daemon->connections))
        close_connection(LIST_FIRST(daemon->connections));
}

void connections_close(daemon_context *daemon)
{
    free(daemon->connections);
}
