#include "daemon/op/async_op.h"

#include <stdlib.h>

#include "base/socket.h"
#include "daemon/table/files.h"
#include "daemon/table/working_set.h"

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
        sf_pool_refund(self->buffer_pool, SF_TABLES, self->buffer.bytes);
    sf_buffer_free(&self->buffer);
    sf_close(&self->fd);
}

static sf_result make_room(sf_operation *operation, sf_error *error)
{
    tray *self = SF_OWNER(operation, tray, operation);
    size_t bytes = sf_tray_bytes(operation->counts);
    drop_buffer(self);
    self->buffer_pool = operation->pool;
    SF_TRY(sf_pool_charge(self->buffer_pool, SF_TABLES, bytes, error));
    sf_result result = sf_buffer_export(&self->buffer, NULL, bytes, &self->fd, error);
    if (result != SF_OK)
        sf_pool_refund(self->buffer_pool, SF_TABLES, bytes);
    operation->tray = self->buffer.address;
    return result;
}

tray *tray_new(daemon_state *daemon, uint64_t connection, uint32_t number, budget *user)
{
    tray *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (tray){daemon, connection, number, user, .fd = -1, .next = daemon->trays};
    if (user)
        user->trays++;
    return daemon->trays = self;
}

/* ---- Its work ---- */

void tray_refer(tray *self, table *rows, table *other, pass *source, bool is_changer)
{
    self->config = config_reference(self->daemon->config);
    if ((self->table = rows))
        rows->trays++;
    if ((self->is_changer = rows && is_changer))
        rows->changers++;
    if ((self->other = other))
        other->trays++;
    if ((self->pass = source))
        source->borrowers++;
}

static void let_go(tray *self)
{
    if (self->table) {
        self->table->trays--;
        self->table->changers -= self->is_changer;
    }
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

static void unlink_tray(const tray *self)
{
    tray **link = &self->daemon->trays;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
}

static void queue_at(tray **link, tray *self, const work_kind *kind)
{
    self->next = *link;
    *link = self;
    self->kind = kind;
    self->state = TRAY_WAITING;
}

void tray_queue(tray *self, const work_kind *kind)
{
    tray **end = &self->daemon->trays;
    unlink_tray(self);
    while (*end)
        end = &(*end)->next;
    queue_at(end, self, kind);
}

void tray_queue_first(tray *self, const work_kind *kind)
{
    unlink_tray(self);
    queue_at(&self->daemon->trays, self, kind);
}

void tray_conclude(tray *self, const sf_error *outcome)
{
    self->state = TRAY_IDLE;
    self->outcome = *outcome;
    self->discarded |= self->number == OWN_TRAY;
    if (self->path)
        table_files_worked(self, outcome);
    if (self->table && outcome->result != SF_OK)
        sf_error_within(&self->outcome, "table '%s'", self->table->name);
    if (self->set == SET_WANTED)
        self->set = SET_NONE;
    if (self->set == SET_NONE)
        let_go(self);
}

static gate_use use_of(const tray *self)
{
    unsigned traits = self->kind->traits;
    return (gate_use){.alone = traits & ALONE,
                      .writes = traits & WRITES,
                      .saves = traits & SAVES,
                      .on_file = traits & ON_FILE};
}

static const gate_use use_of_other = {.alone = true};

static void enter_gates(tray *self)
{
    table *rows = self->table;
    gate_enter(&rows->gate, use_of(self));
    if (self->other)
        gate_enter(&self->other->gate, use_of_other);
    rows->gate.on_file |= use_of(self).on_file;
    self->is_in_gate = true;
    self->writes = rows->writes;
}

static void leave_gates(tray *self, const sf_error *outcome)
{
    table *rows = self->table;
    table_note_facts(rows);
    rows->ignored += self->operation.ignored;
    if (outcome->result == SF_OK && self->kind->traits & STARTS_AFRESH)
        rows->broken.result = SF_OK;
    if (outcome->result == SF_OK && self->kind->traits & WRITES)
        rows->writes++;
    gate_leave(&rows->gate, use_of(self));
    if (self->other)
        gate_leave(&self->other->gate, use_of_other);
    self->is_in_gate = false;
}

/* NULL once the work has ended. */
static const sf_phase *next_stage(const tray *self)
{
    if (!(self->kind->traits & SAVES) || self->phases.outcome.result != SF_OK ||
        self->stage == sf_publish_phases)
        return NULL;
    return self->stage == sf_snapshot_phases ? self->kind->phases : sf_publish_phases;
}

static void run_stage(tray *self, const sf_phase *stage);

static void on_worked(errand *trip)
{
    tray *self = SF_OWNER(trip, tray, errand);
    const sf_error *outcome = &self->phases.outcome;
    const sf_phase *next = next_stage(self);
    if (self->is_in_gate && !(next && self->operation.snapshot.borrowed))
        leave_gates(self, outcome);
    if (next) {
        run_stage(self, next);
        return;
    }
    if (self->kind->traits & ON_FILE)
        self->table->gate.on_file = false;
    if (self->kind->traits & TRADES) {
        self->pass->cluster.is_trading = false;
        if (outcome->result != SF_OK)
            pass_cancel(self->pass);
    }
    working_set_worked(self, outcome);
    if (self->state == TRAY_RUNNING)
        tray_conclude(self, outcome);
}

static void come_home(sf_phases *phases)
{
    tray *self = SF_OWNER(phases, tray, phases);
    if (!next_stage(self))
        sf_operation_finish(&self->operation);
    sf_workers_submit(phases->workers, &self->errand.task);
}

static void run_stage(tray *self, const sf_phase *stage)
{
    daemon_state *daemon = self->daemon;
    size_t lanes = self->kind->traits & TRADES ? sf_pass_lanes(&self->pass->contents)
                                               : sf_workers_count(daemon->workers);
    self->stage = stage;
    self->phases = (sf_phases){.urgent = self->kind->traits & OF_TRAY};
    errand_prepare(&self->errand, &daemon->mailbox, NULL, on_worked);
    sf_phases_start(&self->phases, daemon->workers, lanes, stage, &self->operation, come_home);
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
        SF_TRY(pass_keys_get(self->pass, self->operation.pool, &self->operation.keys, error));
    if (traits & TRADES)
        return take_trade(self->pass, error);
    if (!rows)
        return SF_OK;
    SF_TRY(working_set_awaits(self, error));
    if (!gate_admits(&rows->gate, use_of(self)) ||
        (self->other && !gate_admits(&self->other->gate, use_of_other)))
        return SF_PENDING;
    const table *broken = self->other && self->other->broken.result ? self->other : rows;
    if (broken->broken.result != SF_OK && !(traits & STARTS_AFRESH))
        return sf_fail(error, broken->broken.result, "%s; load or clear '%s' to go on",
                       broken->broken.message, broken->name);
    return working_set_starts(self, error);
}

static void try_to_start(tray *self)
{
    sf_error error;
    sf_result result = take_turn(self, &error);
    if (result != SF_OK && result != SF_PENDING)
        tray_conclude(self, &error);
    if (result != SF_OK)
        return;
    if (self->table)
        enter_gates(self);
    sf_operation *operation = &self->operation;
    operation->table = self->table ? &self->table->rows : NULL;
    operation->other = self->other ? self->other->rows : NULL;
    operation->tray = self->buffer.address;
    operation->make_room = make_room;
    operation->path = self->path;
    operation->known = self->table ? &self->table->known : NULL;
    self->state = TRAY_RUNNING;
    run_stage(self, self->kind->traits & SAVES ? sf_snapshot_phases : self->kind->phases);
}

static void look_for_save(tray *self)
{
    sf_error outcome = {SF_OK};
    if (table_files_await_save(self->table, self->writes, &outcome) != SF_PENDING)
        tray_conclude(self, &outcome);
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
    tray *self = SF_OWNER(trip, tray, errand);
    unlink_tray(self);
    if (self->budget)
        self->budget->trays--;
    free(self);
}

void trays_advance(daemon_state *daemon)
{
    for (table *each = daemon->tables; each; each = each->next)
        gate_drop_claims(&each->gate);
    for (tray *each = daemon->trays; each; each = each->next) {
        if (each->state == TRAY_WAITING)
            try_to_start(each);
        if (each->state == TRAY_SAVING)
            look_for_save(each);
        if (each->discarded && each->state == TRAY_IDLE && each->set == SET_NONE) {
            each->state = TRAY_RUNNING;
            errand_run(&each->errand, &daemon->mailbox, free_buffer, on_freed);
        }
    }
}
