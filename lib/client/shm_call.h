/* Inside libslotfeed: calls whose arrays cross in a shared buffer (proto/shm_layout.h). */
#pragma once

#include "client/client.h"

/* Make one with SF_SHM_CALL, naming the fields of `work` that its kind reads. */
typedef struct {
    sf_client *client;
    Sfp__Work work;
    sf_shm_counts counts; /* of the request, and afterwards of the reply */
    uint32_t state_width;
    bool has_buffer;
    bool holds_pass;
    bool must_discard; /* the daemon's end of the buffer may be busy, or differ from ours */
} sf_shm_call;

#define SF_SHM_CALL(owner, what, ...)                                                              \
    ((sf_shm_call){.client = (owner),                                                              \
                   .work = {.base = PROTOBUF_C_MESSAGE_INIT(&sfp__work__descriptor),               \
                            .kind = SFP__WORK__KIND__##what,                                       \
                            __VA_ARGS__}})

/* Takes a buffer with room for `counts`, to be filled. */
sf_result sf_shm_reserve(sf_shm_call *call, char **memory, sf_error *error);

/* Sends the request and waits for its outcome. Takes a buffer if the call has none. */
sf_result sf_shm_work(sf_shm_call *call, sf_error *error);

static inline sf_buffer *sf_shm_of(const sf_shm_call *call)
{
    return &call->client->shms[call->work.tray];
}

/* Releases the call's buffer, if any, and returns `result`. */
sf_result sf_shm_finish(sf_shm_call *call, sf_result result);

/* Moves the buffer's memory into a batch with a column for each array. If the buffer holds a pass
 * open, the batch keeps the buffer's number. */
sf_result sf_shm_to_batch(sf_shm_call *call, const char *device, const sf_batch **batch,
                          sf_error *error);
