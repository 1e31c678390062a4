#include "proto/frame.h"

#include <errno.h>
#include <string.h>

#include "base/socket.h"

#define PREFIX sizeof(uint32_t)
#define MAX_VARINT_BYTES 10

static sf_result check_size(size_t bytes, size_t limit, sf_error *error)
{
    if (bytes > limit)
        return sf_fail(error, SF_LIMIT, "a message of %zu bytes is over the limit of %zu", bytes,
                       limit);
    return SF_OK;
}

static sf_result socket_failure(sf_error *error)
{
    if (errno == EAGAIN)
        return SF_PENDING;
    if (errno == EPIPE || errno == ECONNRESET || errno == EBADF)
        return sf_fail(error, SF_DISCONNECTED, "the connection to slotfeedd has ended");
    return sf_fail_errno(error, "the connection to slotfeedd failed");
}

sf_result sf_frame_pack(const ProtobufCMessage *message, size_t limit, sf_bytes *frame,
                        sf_error *error)
{
    size_t bytes = protobuf_c_message_get_packed_size(message);
    SF_TRY(check_size(bytes, limit, error));
    frame->count = 0;
    if (!sf_vec_reserve(frame, PREFIX + bytes))
        return sf_fail_memory(error);
    memcpy(frame->at, &(uint32_t){(uint32_t)bytes}, PREFIX);
    frame->count = PREFIX + protobuf_c_message_pack(message, (uint8_t *)frame->at + PREFIX);
    return SF_OK;
}

/* A Reply with an empty `json` ends in that field's length, a varint of 0, which this replaces. */
sf_result sf_frame_pack_json_head(size_t json_bytes, sf_bytes *frame, sf_error *error)
{
    Sfp__Reply reply = SFP__REPLY__INIT;
    reply.json = "";
    SF_TRY(sf_frame_pack(&reply.base, SF_MAX_REPLY_BYTES, frame, error));
    if (!sf_vec_reserve(frame, MAX_VARINT_BYTES))
        return sf_fail_memory(error);
    frame->count--;
    size_t rest = json_bytes;
    for (; rest > 0x7f; rest >>= 7)
        frame->at[frame->count++] = (char)(rest | 0x80);
    frame->at[frame->count++] = (char)rest;
    size_t bytes = frame->count - PREFIX + json_bytes;
    memcpy(frame->at, &(uint32_t){(uint32_t)bytes}, PREFIX);
    return check_size(bytes, SF_MAX_REPLY_BYTES, error);
}

sf_result sf_frame_send(int socket, const sf_bytes *frame, size_t *sent, int passed,
                        sf_error *error)
{
    while (*sent < frame->count) {
        ssize_t put = sf_send(socket, frame->at + *sent, frame->count - *sent, *sent ? -1 : passed);
        if (put < 0)
            return socket_failure(error);
        *sent += (size_t)put;
    }
    return SF_OK;
}

/* Memory grows with what has come, not with what a length claims. */
static sf_result receive_up_to(int socket, size_t total, sf_bytes *partial, int *passed,
                               sf_error *error)
{
    while (partial->count < total) {
        size_t step = sf_min(total - partial->count, 256 * SF_KIB);
        if (!sf_vec_reserve(partial, step))
            return sf_fail_memory(error);
        ssize_t got = sf_receive(socket, partial->at + partial->count, step, passed);
        if (got == 0)
            errno = EPIPE;
        if (got <= 0)
            return socket_failure(error);
        partial->count += (size_t)got;
    }
    return SF_OK;
}

sf_result sf_frame_receive(int socket, const ProtobufCMessageDescriptor *type, size_t limit,
                           sf_bytes *partial, ProtobufCMessage **message, int *passed,
                           sf_error *error)
{
    uint32_t bytes;
    SF_TRY(receive_up_to(socket, PREFIX, partial, passed, error));
    memcpy(&bytes, partial->at, PREFIX);
    SF_TRY(check_size(bytes, limit, error));
    SF_TRY(receive_up_to(socket, PREFIX + bytes, partial, passed, error));
    partial->count = 0;
    *message = protobuf_c_message_unpack(type, NULL, bytes, (uint8_t *)partial->at + PREFIX);
    return *message ? SF_OK : sf_fail(error, SF_PROTOCOL, "a message is malformed");
}
