#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "control.pb-c.h"

#define SF_PROTOCOL_VERSION 1
#define SF_MAX_REQUEST_BYTES (64 * SF_MIB) /* a list of some 500,000 files */
#define SF_MAX_REPLY_BYTES SF_GIB

/* Replaces what `frame` holds. */
sf_result sf_frame_pack(const ProtobufCMessage *message, size_t limit, sf_bytes *frame,
                        sf_error *error);

/* The same for a successful Reply, up to its `json`, whose bytes the caller sends after it. */
sf_result sf_frame_pack_json_head(size_t json_bytes, sf_bytes *frame, sf_error *error);

/* Sends on from `*sent`, with `passed` if nothing has gone yet. SF_PENDING if the socket is full.
 */
sf_result sf_frame_send(int socket, const sf_bytes *frame, size_t *sent, int passed,
                        sf_error *error);

/* Reads on into `partial`, never past the end of one frame. With SF_OK, `partial` is empty again
 * and the caller frees `*message`; SF_PENDING means that more must come. `passed` is as in
 * sf_receive. */
sf_result sf_frame_receive(int socket, const ProtobufCMessageDescriptor *type, size_t limit,
                           sf_bytes *partial, ProtobufCMessage **message, int *passed,
                           sf_error *error);
