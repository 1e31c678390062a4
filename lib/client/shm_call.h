/* Inside libslotfeed: the client's end of its trays. */
#pragma once

#include "client/client.h"

/* One call's use of a tray. Start one as SF_SHM_CALL, and set what its kind reads of `work`. */
typedef struct {
    sf_client *client;
    Sfp__Work work;
    sf_shm_counts counts; /* that go in, and then those that came back */
    uint32_t state_width;
    bool taken;
    bool holds_pass;
    bool unsound; /* the daemon's end may be busy, or differ from ours */
} sf_shm_call;

#define SF_SHM_CALL(client, what, ...)                                                             \
    ((sf_shm_call){client,                                                                         \
                   {PROTOBUF_C_MESSAGE_INIT(&sfp__work__descriptor),                               \
                    .kind = SFP__WORK__KIND__##what, __VA_ARGS__}})

/* Takes a tray with room for `counts`, to be filled. */
sf_result sf_shm_reserve(sf_shm_call *call, char **memory, sf_error *error);

/* Does the work, after taking a tray if the call has none. */
sf_result sf_shm_work(sf_shm_call *call, sf_error *error);

static inline sf_buffer *sf_shm_of(const sf_shm_call *call)
{
    return &call->client->shms[call->work.tray];
}

/* Gives the tray back, if it has one, and passes `result` on. */
sf_result sf_shm_finish(sf_shm_call *call, sf_result result);

/* Moves the tray's memory into a batch with a column for each array that it has. The tray stays
 * taken if it holds a pass. */
sf_result sf_shm_to_batch(sf_shm_call *call, const char *device, const sf_batch **batch,
                          sf_error *error);
