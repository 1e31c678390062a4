#include "daemon/server/connection.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"
#include "daemon/auth/access.h"
#include "daemon/core/log.h"
#include "daemon/op/async_op.h"
#include "daemon/pass/pass.h"
#include "daemon/pass/rendezvous.h"
#include "daemon/server/description.h"
#include "daemon/server/requests.h"

#define KEPT_BYTES (64 * SF_KIB) /* of a buffer, between messages */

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
        sf_pool_refund(self->budget->pool, SF_BUFFERS, self->charged);
    self->charged = 0;
}

/* A client decides how long a message stays half sent or half read, so a large one counts against
 * its budget meanwhile. Small ones are free, or a full memory would keep status out. */
static sf_result charge_for_waiting(connection *self, sf_error *error)
{
    uint64_t bytes = self->incoming.capacity + self->outgoing.capacity;
    if (self->budget->is_owners || bytes <= 2 * KEPT_BYTES || bytes <= self->charged)
        return SF_PENDING;
    SF_TRY(sf_pool_charge(self->budget->pool, SF_BUFFERS, bytes - self->charged, error));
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
    sf_result result =
        request_answer(self, (const Sfp__Request *)request, &self->outgoing, &self->passing, error);
    protobuf_c_message_free_unpacked(request, NULL);
    return result;
}

static bool is_replying(const connection *self)
{
    return self->outgoing.count || self->description;
}

static sf_result send_reply(connection *self, sf_error *error)
{
    if (!self->description)
        return sf_frame_send(self->fd, &self->outgoing, &self->sent, self->passing, error);
    SF_TRY(description_continue(self->description, self->fd, error));
    description_free(self->description);
    self->description = NULL;
    return SF_OK;
}

/* One request a turn, and none while a reply is unsent: a client that floods or never reads costs
 * the others little time and the daemon no memory. */
static void on_ready(uv_poll_t *poll, int status, int events)
{
    connection *self = SF_CONTAINER_OF(poll, connection, poll);
    daemon_state *daemon = self->daemon;
    sf_error error;
    sf_result result = status < 0          ? SF_DISCONNECTED
                       : is_replying(self) ? SF_OK
                                           : take_request(self, &error);
    if (result == SF_OK)
        result = send_reply(self, &error);
    if (result == SF_OK) {
        self->outgoing.count = self->sent = 0;
        sf_close(&self->passing);
        shrink(&self->incoming);
        shrink(&self->outgoing);
        refund(self);
    }
    if (result == SF_PENDING)
        result = charge_for_waiting(self, &error);
    if (result == SF_OK || result == SF_PENDING) {
        uv_poll_start(poll, is_replying(self) ? UV_WRITABLE : UV_READABLE, on_ready);
        return;
    }
    if (result != SF_DISCONNECTED) {
        log_warning("dropping the client with pid %d: %s", (int)self->who.pid, error.message);
        if (self->sent == 0)
            connection_refuse(self->fd, &error);
    }
    bool changes_anything = self->holds.count || daemon->rounds || daemon->async_ops;
    if (self->is_lifeline)
        daemon_stop(daemon);
    else
        connection_close(self);
    if (changes_anything)
        daemon_update(daemon);
}

static sf_result admit(connection *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    SF_TRY(peer_identify(self->fd, &self->who, error));
    SF_TRY(access_admit(daemon->config, &self->who, error));
    uint64_t count = 0;
    for (const connection *each = daemon->connections; each; each = each->next)
        count += each->who.uid == self->who.uid;
    if (count >= daemon->config->max_connections)
        return sf_fail(error, SF_LIMIT,
                       "uid %u has %" PRIu64 " connections, and max_connections is %" PRIu64,
                       self->who.uid, count, daemon->config->max_connections);
    SF_TRY(budget_find(daemon, &self->who, &self->budget, error));
    int status = uv_poll_init(&daemon->loop, &self->poll, self->fd);
    return status == 0
               ? SF_OK
               : sf_fail(error, SF_SYSTEM, "cannot serve a client: %s", uv_strerror(status));
}

static void free_connection(uv_handle_t *handle)
{
    connection *self = SF_CONTAINER_OF(handle, connection, poll);
    free(self->who.groups.at);
    free(self->holds.at);
    free(self->incoming.at);
    free(self->outgoing.at);
    description_free(self->description);
    free(self);
}

sf_result connection_open(daemon_state *daemon, int fd, bool is_lifeline, sf_error *error)
{
    connection *self = malloc(sizeof *self);
    if (self)
        *self = (connection){daemon,        ++daemon->last_connection,
                             .fd = fd,      .is_lifeline = is_lifeline,
                             .passing = -1, .next = daemon->connections};
    sf_result result = self ? admit(self, error) : sf_fail_memory(error);
    if (result == SF_OK) {
        daemon->connections = self;
        uv_poll_start(&self->poll, UV_READABLE, on_ready);
        return SF_OK;
    }
    connection_refuse(fd, error);
    sf_close(&fd);
    if (self)
        free_connection((uv_handle_t *)&self->poll);
    return result;
}

void connection_close(connection *self)
{
    connection **link = &self->daemon->connections;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    while (self->holds.count)
        pass_drop_hold(self->daemon, self->holds.at[--self->holds.count]);
    refund(self);
    rendezvous_forget(self->daemon, self->id);
    async_ops_forget(self->daemon, self->id);
    uv_close((uv_handle_t *)&self->poll, free_connection);
    sf_close(&self->fd);
    sf_close(&self->passing);
}
