/* Length-prefixed protobuf messages on the control socket. No call blocks. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "control.pb-c.h"

#define SF_PROTOCOL_VERSION 1
#define SF_MAX_REQUEST_BYTES (64 * SF_MIB) /* a list of some 500,000 files */
#define SF_MAX_REPLY_BYTES SF_GIB

/* Serializes `message`, replacing what `frame` holds. */
sf_result sf_frame_pack(const ProtobufCMessage *message, size_t limit, sf_bytes *frame,
                        sf_error *error);

/* Serializes a successful Reply up to its `json`, whose bytes the caller sends next. */
sf_result sf_frame_pack_json_head(size_t json_bytes, sf_bytes *frame, sf_error *error);

/* Resumes sending at `*sent`; `passed` goes with the first byte. SF_PENDING if the socket is full.
 */
sf_result sf_frame_send(int socket, const sf_bytes *frame, size_t *sent, int passed,
                        sf_error *error);

/* Resumes reading into `partial`, never past the end of one frame. With SF_OK, `partial` is empty
 * again and the caller frees `*message`; SF_PENDING means that more must come. `passed` is as in
 * sf_receive. */
sf_result sf_frame_receive(int socket, const ProtobufCMessageDescriptor *type, size_t limit,
                           sf_bytes *partial, ProtobufCMessage **message, int *passed,
                           sf_error *error);
