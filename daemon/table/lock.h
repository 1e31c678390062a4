/* Whose turn it is at a table: a readers-writer lock that the loop keeps for the work on trays, so
 * that nothing blocks. Waiting work is offered its turn in the order in which it came. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool alone;  /* as opposed to side by side, under the shards' locks */
    bool writes; /* values, which adding a row does not */
    bool saves;  /* it keeps out only those that write */
    bool on_file;
} lock_mode;

/* All zeros is an open one. */
typedef struct {
    unsigned sharers, writers;
    bool taken;   /* by one that runs alone */
    bool pinned;  /* by a save */
    bool on_file; /* a load or a save is under way, perhaps with the table let go */

    /* By work that waits for `taken` or `pinned`, and goes ahead of later work. */
    bool claimed, pin_claimed;
} table_lock;

/* Before each round of gate_admits. */
void gate_drop_claims(table_lock *self);

/* If not, it claims its place in the line. */
bool gate_admits(table_lock *self, lock_mode use);

/* Both leave `on_file` to the caller, since it lasts longer. */
void gate_enter(table_lock *self, lock_mode use);
void gate_leave(table_lock *self, lock_mode use);
