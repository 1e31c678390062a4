/* The life of a tray and of the work on it: it waits for a pass's keys and for its turn at the
 * table, runs on the workers, and keeps its outcome until the client asks. */
#pragma once

#include "buffer/buffer.h"
#include "daemon/auth/budget.h"
#include "daemon/pass/pass.h"
#include "daemon/table/table.h"
#include "table/operation.h"

#define OWN_ASYNC_OP SF_MAX_SHM_BUFFERS /* as the number of the daemon's own */

typedef enum {
    WRITES = 1,       /* needs the right to, and is refused while a pass is open */
    GROWS = 2,        /* needs that right unless it is frozen */
    ALONE = 4,        /* with the table */
    OF_PASS = 8,      /* needs its keys */
    OF_ASYNC_OP = 16, /* the client has filled it */
    ON_FILE = 32,
    STARTS_AFRESH = 64, /* which mends a broken table */
    NO_TABLE = 128,
    TRADES = 256, /* a round of the exchange that is making its pass */
    SAVES = 512,  /* its phases come between sf_snapshot_phases and sf_publish_phases */
} work_trait;

typedef struct {
    const sf_phase *phases;
    unsigned traits;
} work_kind;

typedef struct async_op {
    daemon_state *daemon;
    uint64_t connection; /* 0 once that has closed, and for the daemon's own work */
    uint32_t number;
    budget *budget; /* NULL for the daemon's own */
    bool discarded;
    sf_buffer buffer;
    sf_pool *buffer_pool; /* that of the work which made it */
    int fd;               /* of a new buffer, until the client has it */

    enum {
        ASYNC_OP_IDLE,
        ASYNC_OP_WAITING,
        ASYNC_OP_RUNNING,
        ASYNC_OP_SAVING, /* its commit is made, and the table's own save is not */
    } state;
    const work_kind *kind;
    const sf_phase *stage; /* the list that is running */
    bool is_in_gate;
    uint64_t writes; /* the table's, that it saves or waits to see saved */
    sf_error outcome;

    /* What the work refers to. A working set keeps them until it has ended. */
    config *config;
    table *table, *other;
    pass *pass;
    pass_ref ref;
    char *path;
    bool is_changer; /* among its table's */

    /* See working_sets.h. */
    enum {
        SET_NONE,
        SET_WANTED,
        SET_OUT,
        SET_RETURNED,
        SET_SETTLED, /* before it was returned; `verdict` says how */
    } set;
    uint32_t rank, world, state_width;
    bool split;
    uint64_t returned_ns;
    sf_error verdict;

    sf_operation operation;
    sf_phases phases;
    async_work async_work;
    struct async_op *next; /* in the order in which their work was ordered */
} async_op;

/* NULL if it has none of that number. */
async_op *async_op_find(const daemon_state *daemon, uint64_t connection, uint32_t number);

/* NULL if memory ran out. */
async_op *async_op_new(daemon_state *daemon, uint64_t connection, uint32_t number, budget *user);

/* Has it keep these, any of which may be NULL, until its work is over. */
void async_op_refer(async_op *self, table *rows, table *other, pass *source, bool is_changer);

/* Its work, which has been described, starts when async_ops_advance finds that it can. */
void async_op_queue(async_op *self, const work_kind *kind);

/* The same, ahead of all that wait. */
void async_op_queue_first(async_op *self, const work_kind *kind);

/* Ends work that is not running. */
void async_op_conclude(async_op *self, const sf_error *outcome);

void async_op_discard(async_op *self);
void async_ops_forget(daemon_state *daemon, uint64_t connection);

/* Starts what can start, and frees what was discarded. */
void async_ops_advance(daemon_state *daemon);
