#include "daemon/table/lock.h"

/* An operation that waits for a save holds back no others, or readers would wait for the save too.
 */
bool table_lock_admits(table_lock *self, unsigned mode, uint64_t update)
{
    if (self->update != update)
        self->has_waiter = self->has_waiting_save = false;
    self->update = update;
    if ((mode & ON_FILE && self->is_on_file) ||
        (mode & WRITES && (self->is_saving || self->has_waiting_save)))
        return false;
    bool is_free = !self->is_exclusive && !self->has_waiter;
    if (mode & SAVES) {
        bool admits = is_free && !self->writers;
        self->has_waiting_save |= !admits;
        return admits;
    }
    bool admits = is_free && !(mode & EXCLUSIVE && self->sharers);
    self->has_waiter |= !admits;
    return admits;
}

void table_lock_acquire(table_lock *self, unsigned mode)
{
    self->writers += (mode & WRITES) != 0;
    self->is_on_file |= (mode & ON_FILE) != 0;
    if (mode & SAVES)
        self->is_saving = true;
    else if (mode & EXCLUSIVE)
        self->is_exclusive = true;
    else
        self->sharers++;
}

void table_lock_release(table_lock *self, unsigned mode)
{
    self->writers -= (mode & WRITES) != 0;
    if (mode & SAVES)
        self->is_saving = false;
    else if (mode & EXCLUSIVE)
        self->is_exclusive = false;
    else
        self->sharers--;
}
