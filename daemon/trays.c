#include "trays.h"

#include <stdlib.h>

#include "base/socket.h"
#include "log.h"
#include "working_sets.h"

tray *tray_find(const daemon_state *daemon, uint64_t connection, uint32_t number)
{
    tray *each = daemon->trays;
    while (each && (each->discarded || each->connection != connection || each->number != number))
        each = each->next;
    return each;
}

/* ---- Its memory, on a worker ---- */

static void drop_buffer(tray *self)
{
    if (self->buffer.address)
        sf_pool_refund(self->daemon->pool, SF_TABLES, self->buffer.bytes);
    sf_buffer_free(&self->buffer);
    sf_close(&self->fd);
}

static sf_result make_room(sf_operation *operation, sf_error *error)
{
    tray *self = SF_OWNER(operation, tray, operation);
    size_t bytes = sf_tray_bytes(operation->counts);
    drop_buffer(self);
    SF_TRY(sf_pool_charge(self->daemon->pool, SF_TABLES, bytes, error));
    sf_result result = sf_buffer_export(&self->buffer, NULL, bytes, &self->fd, error);
    if (result != SF_OK)
        sf_pool_refund(self->daemon->pool, SF_TABLES, bytes);
    operation->tray = self->buffer.address;
    return result;
}

tray *tray_new(daemon_state *daemon, uint64_t connection, uint32_t number)
{
    tray *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (tray){daemon, connection, number, .fd = -1, .next = daemon->trays};
    return daemon->trays = self;
}

/* ---- Its work ---- */

void tray_refer(tray *self, table *rows, table *other, pass *source)
{
    self->config = config_reference(self->daemon->config);
    if ((self->table = rows))
        rows->trays++;
    if ((self->other = other))
        other->trays++;
    if ((self->pass = source))
        source->borrowers++;
}

static void let_go(tray *self)
{
    if (self->table)
        self->table->trays--;
    if (self->other)
        self->other->trays--;
    if (self->pass)
        self->pass->borrowers--;
    config_unreference(self->config);
    free(self->path);
    self->table = self->other = NULL;
    self->pass = NULL;
    self->config = NULL;
    self->path = NULL;
}

void tray_queue(tray *self, const work_kind *kind)
{
    tray **link = &self->daemon->trays;
    while (*link != self)
        link = &(*link)->next;
    for (*link = self->next; *link;)
        link = &(*link)->next;
    *link = self;
    self->next = NULL;
    self->kind = kind;
    self->state = TRAY_WAITING;
}

void tray_conclude(tray *self, const sf_error *outcome)
{
    self->state = TRAY_IDLE;
    self->outcome = *outcome;
    if (self->table && outcome->result != SF_OK)
        sf_error_within(&self->outcome, "table '%s'", self->table->name);
    if (self->set == SET_WANTED)
        self->set = SET_NONE;
    if (self->set == SET_NONE)
        let_go(self);
}

static void hold_gate(table *gate, bool alone, bool holding)
{
    if (gate && alone)
        gate->taken = holding;
    else if (gate)
        gate->sharers += holding ? 1 : -1U;
}

/* The daemon's own work is the first load of a table's file, which need not be there yet. */
static void note_outcome(const tray *self, const sf_error *outcome)
{
    table *rows = self->table;
    table_note_facts(rows);
    rows->ignored += self->operation.ignored;
    if (outcome->result == SF_OK && self->kind->traits & STARTS_AFRESH)
        rows->broken.result = SF_OK;
    if (outcome->result == SF_OK && (self->is_own_file || self->kind->traits & WRITES))
        rows->unsaved = !self->is_own_file;
    if (self->number == OWN_TRAY && outcome->result != SF_OK && outcome->result != SF_NOT_FOUND) {
        rows->broken = *outcome;
        log_error("table '%s': %s", rows->name, outcome->message);
    }
}

static void on_worked(errand *trip)
{
    tray *self = SF_OWNER(trip, tray, errand);
    const sf_error *outcome = &self->phases.outcome;
    hold_gate(self->table, self->kind->traits & ALONE, false);
    hold_gate(self->other, true, false);
    if (self->table)
        note_outcome(self, outcome);
    if (self->kind->traits & TRADES) {
        self->pass->cluster.is_trading = false;
        if (outcome->result != SF_OK)
            pass_cancel(self->pass);
    }
    working_set_worked(self, outcome);
    tray_conclude(self, outcome);
    self->discarded |= self->number == OWN_TRAY;
}

static void come_home(sf_phases *phases)
{
    tray *self = SF_OWNER(phases, tray, phases);
    sf_operation_finish(&self->operation);
    sf_workers_submit(phases->workers, &self->errand.task);
}

static bool is_open(const table *gate, bool alone)
{
    return !gate || !(gate->taken || gate->claimed || (alone && gate->sharers));
}

static sf_result take_trade(pass *target, sf_error *error)
{
    if (target->state == PASS_FAILED)
        return pass_outcome(target, error);
    if (target->state != PASS_RECEIVING || target->cluster.is_trading)
        return sf_fail(error, SF_PROTOCOL, "the pass is not waiting for a round");
    target->cluster.is_trading = true;
    return SF_OK;
}

/* SF_PENDING while it must wait. */
static sf_result take_turn(tray *self, sf_error *error)
{
    unsigned traits = self->kind->traits;
    table *rows = self->table;
    if (traits & OF_PASS)
        SF_TRY(pass_keys_get(self->pass, &self->operation.keys, error));
    if (traits & TRADES)
        return take_trade(self->pass, error);
    if (!rows)
        return SF_OK;
    SF_TRY(working_set_awaits(self, error));
    if (!is_open(rows, traits & ALONE) || !is_open(self->other, true)) {
        rows->claimed = true;
        return SF_PENDING;
    }
    const table *broken = self->other && self->other->broken.result ? self->other : rows;
    if (broken->broken.result != SF_OK && !(traits & STARTS_AFRESH))
        return sf_fail(error, broken->broken.result, "%s; load or clear '%s' to go on",
                       broken->broken.message, broken->name);
    return working_set_starts(self, error);
}

static void try_to_start(tray *self)
{
    daemon_state *daemon = self->daemon;
    sf_error error;
    sf_result result = take_turn(self, &error);
    if (result != SF_OK && result != SF_PENDING)
        tray_conclude(self, &error);
    if (result != SF_OK)
        return;
    hold_gate(self->table, self->kind->traits & ALONE, true);
    hold_gate(self->other, true, true);
    sf_operation *operation = &self->operation;
    operation->table = self->table ? &self->table->rows : NULL;
    operation->other = self->other ? self->other->rows : NULL;
    operation->tray = self->buffer.address;
    operation->make_room = make_room;
    operation->path = self->path;
    self->state = TRAY_RUNNING;
    self->phases = (sf_phases){.urgent = self->kind->traits & OF_TRAY};
    errand_prepare(&self->errand, &daemon->mailbox, NULL, on_worked);
    size_t lanes = self->kind->traits & TRADES ? sf_pass_lanes(&self->pass->contents)
                                               : sf_workers_count(daemon->workers);
    sf_phases_start(&self->phases, daemon->workers, lanes, self->kind->phases, operation,
                    come_home);
}

/* ---- Its end ---- */

void tray_discard(tray *self)
{
    self->discarded = true;
    working_set_abandon(self);
    if (self->state == TRAY_WAITING && self->set != SET_RETURNED)
        tray_conclude(self, &(sf_error){SF_CANCELLED, "the work was discarded"});
}

void trays_forget(daemon_state *daemon, uint64_t connection)
{
    for (tray *each = daemon->trays; each; each = each->next) {
        if (each->connection != connection)
            continue;
        each->connection = 0;
        tray_discard(each);
    }
}

static void free_buffer(errand *trip)
{
    drop_buffer(SF_OWNER(trip, tray, errand));
}

static void on_freed(errand *trip)
{
    tray *self = SF_OWNER(trip, tray, errand), **link = &self->daemon->trays;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    free(self);
}

void trays_advance(daemon_state *daemon)
{
    for (table *each = daemon->tables; each; each = each->next)
        each->claimed = false;
    for (tray *each = daemon->trays; each; each = each->next) {
        if (each->state == TRAY_WAITING)
            try_to_start(each);
        if (each->discarded && each->state == TRAY_IDLE && each->set == SET_NONE) {
            each->state = TRAY_RUNNING;
            errand_run(&each->errand, &daemon->mailbox, free_buffer, on_freed);
        }
    }
}
