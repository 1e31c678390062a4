#include "daemon/op/async_op.h"

#include <stdlib.h>

#include "base/socket.h"
#include "daemon/cluster/kind.h"
#include "daemon/table/files.h"
#include "daemon/table/working_set.h"

async_op *async_op_find(const daemon_state *daemon, uint64_t connection, uint32_t number)
{
    async_op *each = daemon->async_ops;
    while (each && (each->discarded || each->connection != connection || each->number != number))
        each = each->next;
    return each;
}

/* ---- Its memory, on a worker ---- */

static void drop_buffer(async_op *self)
{
    if (self->buffer.address)
        sf_pool_refund(self->buffer_pool, SF_TABLES, self->buffer.bytes);
    sf_buffer_free(&self->buffer);
    sf_close(&self->fd);
}

static sf_result make_room(sf_operation *operation, sf_error *error)
{
    async_op *self = SF_CONTAINER_OF(operation, async_op, operation);
    size_t bytes = sf_shm_bytes(operation->counts);
    drop_buffer(self);
    self->buffer_pool = operation->pool;
    SF_TRY(sf_pool_charge(self->buffer_pool, SF_TABLES, bytes, error));
    sf_result result = sf_buffer_export(&self->buffer, NULL, bytes, &self->fd, error);
    if (result != SF_OK)
        sf_pool_refund(self->buffer_pool, SF_TABLES, bytes);
    operation->shm = self->buffer.address;
    return result;
}

async_op *async_op_new(daemon_state *daemon, uint64_t connection, uint32_t number, budget *user)
{
    async_op *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (async_op){daemon, connection, number, user, .fd = -1, .next = daemon->async_ops};
    if (user)
        user->async_ops++;
    return daemon->async_ops = self;
}

/* ---- Its work ---- */

void async_op_refer(async_op *self, table *rows, table *other, pass *source, bool is_changer)
{
    self->config = config_reference(self->daemon->config);
    if ((self->table = rows))
        rows->async_ops++;
    if ((self->is_changer = rows && is_changer))
        rows->changers++;
    if ((self->other = other))
        other->async_ops++;
    self->ref.role = is_changer ? PASS_PIN : PASS_USE;
    if ((self->pass = source))
        pass_ref_take(&self->ref, source);
}

static void let_go(async_op *self)
{
    if (self->table) {
        self->table->async_ops--;
        self->table->changers -= self->is_changer;
    }
    if (self->other)
        self->other->async_ops--;
    pass_ref_drop(&self->ref);
    config_unreference(self->config);
    free(self->path);
    self->table = self->other = NULL;
    self->pass = NULL;
    self->config = NULL;
    self->path = NULL;
}

static void unlink_async_op(const async_op *self)
{
    async_op **link = &self->daemon->async_ops;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
}

static void queue_at(async_op **link, async_op *self, const work_kind *kind)
{
    self->next = *link;
    *link = self;
    self->kind = kind;
    self->state = ASYNC_OP_WAITING;
}

void async_op_queue(async_op *self, const work_kind *kind)
{
    async_op **end = &self->daemon->async_ops;
    unlink_async_op(self);
    while (*end)
        end = &(*end)->next;
    queue_at(end, self, kind);
}

void async_op_queue_first(async_op *self, const work_kind *kind)
{
    unlink_async_op(self);
    queue_at(&self->daemon->async_ops, self, kind);
}

void async_op_conclude(async_op *self, const sf_error *outcome)
{
    self->state = ASYNC_OP_IDLE;
    self->outcome = *outcome;
    self->discarded |= self->number == OWN_ASYNC_OP;
    if (self->path)
        table_files_worked(self, outcome);
    if (self->table && outcome->result != SF_OK)
        sf_error_within(&self->outcome, "table '%s'", self->table->name);
    if (self->set == SET_WANTED)
        self->set = SET_NONE;
    if (self->set == SET_NONE)
        let_go(self);
}

static lock_mode use_of(const async_op *self)
{
    unsigned traits = self->kind->traits;
    return (lock_mode){.alone = traits & ALONE,
                       .writes = traits & WRITES,
                       .saves = traits & SAVES,
                       .on_file = traits & ON_FILE};
}

static const lock_mode use_of_other = {.alone = true};

static void enter_gates(async_op *self)
{
    table *rows = self->table;
    gate_enter(&rows->gate, use_of(self));
    if (self->other)
        gate_enter(&self->other->gate, use_of_other);
    rows->gate.on_file |= use_of(self).on_file;
    self->is_in_gate = true;
    self->writes = rows->writes;
}

static void leave_gates(async_op *self, const sf_error *outcome)
{
    table *rows = self->table;
    table_update_stats(rows);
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
static const sf_phase *next_stage(const async_op *self)
{
    if (!(self->kind->traits & SAVES) || self->phases.outcome.result != SF_OK ||
        self->stage == sf_publish_phases)
        return NULL;
    return self->stage == sf_snapshot_phases ? self->kind->phases : sf_publish_phases;
}

static void run_stage(async_op *self, const sf_phase *stage);

static void on_worked(async_work *trip)
{
    async_op *self = SF_CONTAINER_OF(trip, async_op, async_work);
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
        cluster_of(self->pass)->is_in_round = false;
        if (outcome->result != SF_OK)
            pass_cancel(self->pass);
    }
    working_set_worked(self, outcome);
    if (self->state == ASYNC_OP_RUNNING)
        async_op_conclude(self, outcome);
}

static void come_home(sf_phases *phases)
{
    async_op *self = SF_CONTAINER_OF(phases, async_op, phases);
    if (!next_stage(self))
        sf_operation_finish(&self->operation);
    sf_workers_submit(phases->workers, &self->async_work.task);
}

static void run_stage(async_op *self, const sf_phase *stage)
{
    daemon_state *daemon = self->daemon;
    size_t lanes = self->kind->traits & TRADES
                       ? sf_memory_pass_lanes(cluster_of(self->pass)->memory.records)
                       : sf_workers_count(daemon->workers);
    self->stage = stage;
    self->phases = (sf_phases){.urgent = self->kind->traits & OF_ASYNC_OP};
    async_work_prepare(&self->async_work, &daemon->completion_queue, NULL, on_worked);
    sf_phases_start(&self->phases, daemon->workers, lanes, stage, &self->operation, come_home);
}

static sf_result take_exchange(pass *target, sf_error *error)
{
    if (target->state == PASS_FAILED)
        return pass_outcome(target, error);
    if (!cluster_of(target) || !cluster_of(target)->is_receiving || cluster_of(target)->is_in_round)
        return sf_fail(error, SF_PROTOCOL, "the pass is not waiting for a round");
    cluster_of(target)->is_in_round = true;
    return SF_OK;
}

/* SF_PENDING while it must wait. */
static sf_result take_turn(async_op *self, sf_error *error)
{
    unsigned traits = self->kind->traits;
    table *rows = self->table;
    if (traits & OF_PASS)
        SF_TRY(pass_keys_get(self->pass, self->operation.pool, &self->operation.keys, error));
    if (traits & TRADES)
        return take_exchange(self->pass, error);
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

static void try_to_start(async_op *self)
{
    sf_error error;
    sf_result result = take_turn(self, &error);
    if (result != SF_OK && result != SF_PENDING)
        async_op_conclude(self, &error);
    if (result != SF_OK)
        return;
    if (self->table)
        enter_gates(self);
    sf_operation *operation = &self->operation;
    operation->table = self->table ? &self->table->rows : NULL;
    operation->other = self->other ? self->other->rows : NULL;
    operation->shm = self->buffer.address;
    operation->make_room = make_room;
    operation->path = self->path;
    operation->known = self->table ? &self->table->known : NULL;
    self->state = ASYNC_OP_RUNNING;
    run_stage(self, self->kind->traits & SAVES ? sf_snapshot_phases : self->kind->phases);
}

static void look_for_save(async_op *self)
{
    sf_error outcome = {SF_OK};
    if (table_files_await_save(self->table, self->writes, &outcome) != SF_PENDING)
        async_op_conclude(self, &outcome);
}

/* ---- Its end ---- */

void async_op_discard(async_op *self)
{
    self->discarded = true;
    working_set_abandon(self);
    if (self->state == ASYNC_OP_WAITING && self->set != SET_RETURNED)
        async_op_conclude(self, &(sf_error){SF_CANCELLED, "the work was discarded"});
}

void async_ops_forget(daemon_state *daemon, uint64_t connection)
{
    for (async_op *each = daemon->async_ops; each; each = each->next) {
        if (each->connection != connection)
            continue;
        each->connection = 0;
        async_op_discard(each);
    }
}

static void free_buffer(async_work *trip)
{
    drop_buffer(SF_CONTAINER_OF(trip, async_op, async_work));
}

static void on_freed(async_work *trip)
{
    async_op *self = SF_CONTAINER_OF(trip, async_op, async_work);
    unlink_async_op(self);
    if (self->budget)
        self->budget->async_ops--;
    free(self);
}

void async_ops_advance(daemon_state *daemon)
{
    for (table *each = daemon->tables; each; each = each->next)
        gate_drop_claims(&each->gate);
    for (async_op *each = daemon->async_ops; each; each = each->next) {
        if (each->state == ASYNC_OP_WAITING)
            try_to_start(each);
        if (each->state == ASYNC_OP_SAVING)
            look_for_save(each);
        if (each->discarded && each->state == ASYNC_OP_IDLE && each->set == SET_NONE) {
            each->state = ASYNC_OP_RUNNING;
            async_work_run(&each->async_work, &daemon->completion_queue, free_buffer, on_freed);
        }
    }
}
