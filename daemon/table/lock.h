/* A table's readers-writer lock. Only the loop uses it, so nothing blocks: an operation that is
 * refused asks again at the next daemon_update, and meanwhile keeps later operations from
 * overtaking it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The bits of a mode. Without EXCLUSIVE or SAVES, operations run together under the shards' locks.
 */
enum {
    EXCLUSIVE = 1,
    WRITES = 2,  /* changes values, which adding a row does not */
    SAVES = 4,   /* keeps out only those that write */
    ON_FILE = 8, /* one such operation at a time */
};

/* All zeros is unlocked. */
typedef struct {
    unsigned sharers, writers;
    bool is_exclusive, is_saving;
    bool is_on_file; /* its holder clears this, since a save goes on after it has unlocked */

    uint64_t update;
    bool has_waiter, has_waiting_save; /* earlier in this update */
} table_lock;

/* Within one `update`, operations must ask in the order in which they came. */
bool table_lock_admits(table_lock *self, unsigned mode, uint64_t update);
void table_lock_acquire(table_lock *self, unsigned mode);
void table_lock_release(table_lock *self, unsigned mode);
