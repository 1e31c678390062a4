#include "daemon/table/lock.h"

void gate_drop_claims(table_lock *self)
{
    self->claimed = self->pin_claimed = false;
}

/* Work that waits for a save claims nothing, or readers would wait for the save behind it. */
bool gate_admits(table_lock *self, lock_mode use)
{
    if ((use.on_file && self->on_file) || (use.writes && (self->pinned || self->pin_claimed)))
        return false;
    bool is_free = !self->taken && !self->claimed;
    if (use.saves) {
        bool admits = is_free && !self->writers;
        self->pin_claimed |= !admits;
        return admits;
    }
    bool admits = is_free && !(use.alone && self->sharers);
    self->claimed |= !admits;
    return admits;
}

void gate_enter(table_lock *self, lock_mode use)
{
    self->writers += use.writes;
    if (use.saves)
        self->pinned = true;
    else if (use.alone)
        self->taken = true;
    else
        self->sharers++;
}

void gate_leave(table_lock *self, lock_mode use)
{
    self->writers -= use.writes;
    if (use.saves)
        self->pinned = false;
    else if (use.alone)
        self->taken = false;
    else
        self->sharers--;
}
