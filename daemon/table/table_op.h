/* What the classes of ops.h share: each kind's traits, and an operation's hold on its tables. */
#pragma once

#include "daemon/table/ops.h"
#include "daemon/table/table.h"

/* A kind's traits are these and its lock mode. WRITES also needs the right to write, and is refused
 * while a pass is open. */
enum {
    GROWS = 16,          /* adds rows, and so needs the right to write, unless it is frozen */
    NEEDS_KEYS = 32,     /* of a pass */
    READS_SHM = 64,      /* the client has filled the buffer, and waits in its training loop */
    REPLACES_ROWS = 128, /* which mends a broken table */
    NO_TABLE = 256,
};

/* The first member of each class's state. */
typedef struct {
    async_op *op;
    table_op_kind kind;
    const table_config *settings, *other_settings;
    table *table, *other; /* each may be NULL; both are once the operation has completed */
    pass *pass;           /* or NULL */
    sf_pool *pool;
    bool frozen;
    float amount;
    bool is_changer, is_locked;
    uint64_t writes; /* the table's, when the lock was taken */
} table_op;

unsigned table_op_traits(const table_op *self);

/* Counts the operation among the users of its tables, until it has completed. */
void table_op_retain(table_op *self);

/* Names the table in a failure. */
void table_op_explain(const table_op *self, sf_error *outcome);

/* As a `completed` hook: explains, and undoes table_op_retain. */
bool table_op_completed(void *state, sf_error *outcome);

/* SF_PENDING until the tables can be locked. Fails if one is broken, or if a pass is open and this
 * operation would write. */
sf_result table_op_may_lock(table_op *self, sf_error *error);

/* Takes the locks, and returns the kind's work on `context`. */
op_work table_op_lock(table_op *self, void *context);

/* As a `finished` hook: updates the table's statistics, and unlocks. */
bool table_op_finished(void *state, const sf_error *outcome);
