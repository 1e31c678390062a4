/* Operations that take too long for the event loop. Each of a client's numbered shared buffers is
 * an async_op, which carries one request at a time:
 *
 *     idle ─check─► waiting ─may_start─► running ─finished─► idle, keeping the outcome
 *                      ▲────────────────────────────┘
 *
 * Waiting operations are offered their turn in queue order. What a request does is its op_class. */
#pragma once

#include "daemon/op/shm_buffer.h"
#include "daemon/pass/pass.h"
#include "runtime/phases.h"

typedef struct async_op async_op;

/* control.proto's Work. The strings last only until the class's check returns. */
typedef struct {
    daemon_context *daemon;
    const client *from; /* NULL for the daemon's own work */
    unsigned kind;      /* numbered by the class */
    sf_shm_counts counts;
    uint64_t pass;
    const char *table, *other, *path; /* each may be NULL */
    float amount;
    uint32_t rank, world;
    bool frozen, split;
} op_request;

/* What a check decides. The operation keeps the pass, and the current config, until it completes.
 */
typedef struct {
    sf_pool *pool;        /* pays for the buffer */
    pass *pass;           /* or NULL */
    bool pins_pass;       /* against eviction */
    bool goes_first;      /* in the queue */
    uint32_t state_width; /* for the reply */
} op_setup;

/* One list of phases to run on the workers. */
typedef struct {
    const sf_phase *phases; /* NULL if nothing is left to do */
    void *context;
    size_t lanes; /* 0 for one per worker */
    bool urgent;  /* a trainer is waiting */
} op_work;

/* Each hook gets the request's state, and runs on the loop unless it says otherwise. Those after
 * `may_start` may be NULL. */
typedef struct {
    size_t state_bytes; /* zeros at first; they last until the buffer's next request */

    /* Validates the request, and fills the state. After a failure no other hook is called. */
    sf_result (*check)(void *state, async_op *op, const op_request *request, op_setup *setup,
                       sf_error *error);

    /* SF_PENDING to keep waiting. A failure completes the operation. */
    sf_result (*may_start)(void *state, op_work *work, sf_error *error);

    /* On a worker, when the phases have ended: frees what is slow to free. */
    void (*clean_up)(void *state, const sf_error *outcome);

    /* Follows clean_up. Returns true to wait again, for more work, or false to complete. */
    bool (*finished)(void *state, const sf_error *outcome);

    /* The operation has its outcome, whether or not it ran; this may add context to a failure.
     * Returns true to keep it *open*: it keeps its references, refuses a new request, and is not
     * freed until its class has completed it again. */
    bool (*completed)(void *state, sf_error *outcome);

    /* The client has discarded the buffer, or left. Returns false if the operation must go on even
     * though it is waiting. */
    bool (*abandoned)(void *state);
} op_class;

/* Only allocates the buffer. */
extern const op_class reserve_class;
/* Fills it with the export of a pass. */
extern const op_class export_class;

/* ---- For the program ---- */

/* False if memory ran out. */
bool async_ops_open(daemon_context *daemon);
void async_ops_close(daemon_context *daemon);
bool async_ops_exist(const daemon_context *daemon);

/* Starts what can start, and frees what was discarded. */
void async_ops_advance(daemon_context *daemon);

/* ---- For the server ---- */

/* NULL if the client has no buffer of that number. */
async_op *async_op_find(const daemon_context *daemon, const client *from, uint32_t number);

/* Finds or makes the buffer for a request. Fails unless it is idle, and closed or `may_be_open`. */
sf_result async_op_claim(daemon_context *daemon, const client *from, uint32_t number,
                         bool may_be_open, async_op **out, sf_error *error);

/* Checks the request, and queues it for async_ops_advance. */
sf_result async_op_submit(async_op *self, const op_class *class, const op_request *request,
                          sf_error *error);

typedef struct {
    sf_shm_counts counts;
    uint32_t state_width;
    bool is_open;
    int fd; /* of new memory, for the caller to send and close; or -1 */
    sf_error outcome;
} op_reply;

/* False until the operation has completed. */
bool async_op_take_reply(async_op *self, op_reply *reply);

/* Cancels work that has not started. The buffer is freed once it is idle and closed. */
void async_op_discard(async_op *self);
void async_ops_discard_all(daemon_context *daemon, const client *leaving);

/* ---- For classes ---- */

/* As async_op_submit, for work that no client can cancel. Its outcome goes only to its hooks. */
sf_result async_op_submit_own(const op_class *class, const op_request *request, sf_error *error);

/* NULL unless the last request was of that class. */
void *async_op_state(const async_op *self, const op_class *class);
shm_buffer *async_op_buffer(async_op *self);
bool async_op_is_running(const async_op *self);

/* The client's id; 0 once it has left. */
uint64_t async_op_client(const async_op *self);

/* Counts the calls of async_ops_advance, each of which goes through the queue from its head. */
uint64_t async_ops_update_count(const daemon_context *daemon);

/* Puts an open operation at the back of the queue. */
void async_op_requeue(async_op *self);

/* Ends an operation that is not running. */
void async_op_complete(async_op *self, const sf_error *outcome);
