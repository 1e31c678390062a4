#include "daemon/table/working_set.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/core/log.h"
#include "daemon/table/files.h"

enum {
    LOOK_AGAIN_MS = 250
};

static const work_kind commit = {sf_commit_phases, WRITES | ALONE | OF_PASS};

static bool holds(const async_op *self, const table *rows)
{
    return self->table == rows && (self->set == SET_OUT || self->set == SET_RETURNED);
}

static bool is_committer(const async_op *self)
{
    return self->split || self->rank == 0;
}

uint32_t working_set_holders(const daemon_state *daemon, const table *rows, const pass **source)
{
    uint32_t count = 0;
    for (const async_op *each = daemon->async_ops; each; each = each->next) {
        if (holds(each, rows)) {
            *source = each->pass;
            count++;
        }
    }
    return count;
}

/* Ends the open pass. A rank that still trains learns how when it returns its set. */
static void settle(daemon_state *daemon, const table *rows, const sf_error *verdict)
{
    for (async_op *each = daemon->async_ops; each; each = each->next) {
        if (!holds(each, rows))
            continue;
        each->verdict = *verdict;
        each->set = each->set == SET_OUT && !each->discarded ? SET_SETTLED : SET_NONE;
        if (each->set == SET_NONE && each->state != ASYNC_OP_RUNNING)
            async_op_conclude(each, verdict);
    }
}

static void give_up(const async_op *self, const char *why)
{
    sf_error verdict;
    sf_error_set(&verdict, SF_CANCELLED,
                 "pass %" PRIu64 " was not written back: rank %" PRIu32 " %s", pass_id(self->pass),
                 self->rank, why);
    if (self->world > 1 || !self->connection)
        log_warning("table '%s': %s", self->table->name, verdict.message);
    settle(self->daemon, self->table, &verdict);
}

/* ---- Waiting ---- */

/* A rank that is in the open pass already has come for the next. One that is missing from it, and
 * asks for something else, would wait for ranks that wait for it. */
static sf_result awaits_to_begin(const async_op *self, sf_error *error)
{
    const async_op *other = NULL;
    for (const async_op *each = self->daemon->async_ops; each; each = each->next) {
        if (!holds(each, self->table))
            continue;
        if (each->rank == self->rank && each->connection == self->connection &&
            each->set == SET_OUT)
            return sf_fail(error, SF_INVALID, "this client has pass %" PRIu64 " open: end it first",
                           pass_id(each->pass));
        other = other && other->rank == self->rank ? other : each;
    }
    if (other && (other->rank == self->rank || other->world != self->world))
        return SF_PENDING;
    if (!other || (other->pass == self->pass && other->split == self->split))
        return SF_OK;
    return sf_fail(error, SF_INVALID,
                   "rank %" PRIu32 " has begun pass %" PRIu64
                   " %s split: all ranks must do the same",
                   other->rank, pass_id(other->pass), other->split ? "with" : "without");
}

static void look_again(uv_timer_t *timer)
{
    daemon_update(timer->loop->data);
}

/* No one can say that a rank has died before it began, so a committer waits only so long. */
static void watch_for_absent_ranks(const async_op *self)
{
    uv_timer_t *timer = &self->daemon->rank_timer;
    uint64_t most = config_table(self->config, self->table->name)->max_rank_wait_ns;
    if (!most ||
        working_set_holders(self->daemon, self->table, &(const pass *){NULL}) == self->world)
        return;
    if (sf_now_ns() - self->returned_ns >= most)
        give_up(self, "waited max_rank_wait for ranks that have not begun");
    else if (!uv_is_active((uv_handle_t *)timer) && !self->daemon->stopping)
        uv_timer_start(timer, look_again, LOOK_AGAIN_MS, 0);
}

/* The commit is rank 0's work; the other committers only wait for it. */
static sf_result awaits_to_commit(const async_op *self)
{
    uint32_t ready = 0;
    for (const async_op *each = self->daemon->async_ops; each && self->rank == 0; each = each->next)
        ready += holds(each, self->table) && (each->set == SET_RETURNED || !is_committer(each));
    if (ready == self->world)
        return SF_OK;
    watch_for_absent_ranks(self);
    return SF_PENDING;
}

sf_result working_set_awaits(async_op *self, sf_error *error)
{
    if (self->set == SET_WANTED)
        return awaits_to_begin(self, error);
    return self->set == SET_RETURNED ? awaits_to_commit(self) : SF_OK;
}

/* ---- Working ---- */

static sf_result gather_copies(async_op *self, sf_error *error)
{
    sf_operation *operation = &self->operation;
    size_t count = self->split ? self->world : 1, at = sf_shm_lay_out(operation->counts).rows;
    SF_TRY(sf_region_allocate(&operation->scratch, operation->pool, SF_TABLES,
                              count * sizeof(float *), error));
    const float **copies = operation->scratch.at;
    for (const async_op *each = self->daemon->async_ops; each; each = each->next)
        if (holds(each, self->table) && is_committer(each))
            copies[each->rank] = (const float *)(each->buffer.address + at);
    operation->copies = copies;
    operation->copy_count = count;
    operation->commit.fingerprint = pass_fingerprint(self->pass);
    snprintf(operation->commit.dataset, sizeof operation->commit.dataset, "%s",
             pass_dataset(self->pass)->name);
    return SF_OK;
}

sf_result working_set_starts(async_op *self, sf_error *error)
{
    const pass *open;
    if (self->set == SET_WANTED) {
        self->set = SET_OUT;
    } else if (self->set == SET_RETURNED) {
        if (gather_copies(self, error) == SF_OK)
            return SF_OK;
        settle(self->daemon, self->table, error);
        return SF_PENDING; /* it has been concluded with the rest */
    } else if (self->kind->traits & WRITES &&
               working_set_holders(self->daemon, self->table, &open)) {
        return sf_fail(error, SF_DENIED,
                       "pass %" PRIu64 " is open, and until it ends only its committers may write",
                       pass_id(open));
    }
    return SF_OK;
}

/* The pass ends now, so that the next may begin, but its committers are answered only once it is on
 * disk: whatever they save after that is never ahead of the rows. */
static void await_save(daemon_state *daemon, const table *rows)
{
    for (async_op *each = daemon->async_ops; each; each = each->next) {
        if (holds(each, rows) && is_committer(each)) {
            each->set = SET_NONE;
            each->state = ASYNC_OP_SAVING;
            each->writes = rows->writes;
        }
    }
}

void working_set_worked(async_op *self, const sf_error *outcome)
{
    if (self->kind == &commit) {
        if (outcome->result == SF_OK && table_files_save_on_commit(self->table))
            await_save(self->daemon, self->table);
        settle(self->daemon, self->table, outcome);
    } else if (self->set != SET_NONE && outcome->result != SF_OK) {
        if (self->set == SET_OUT)
            give_up(self, "could not begin");
        self->set = SET_NONE;
    }
}

/* ---- Ending ---- */

static bool is_committing(const async_op *self)
{
    for (const async_op *each = self->daemon->async_ops; each; each = each->next)
        if (holds(each, self->table) && each->kind == &commit && each->state == ASYNC_OP_RUNNING)
            return true;
    return false;
}

sf_result working_set_return(async_op *self, bool write, sf_error *error)
{
    if (self->set != SET_OUT && self->set != SET_SETTLED)
        return sf_fail(error, SF_INVALID, "this is not the working set of a pass that is open");
    if (write && !is_committer(self))
        return sf_fail(error, SF_DENIED,
                       "rank %" PRIu32 " may not write: rank 0 commits, unless the keys are split",
                       self->rank);
    self->outcome.result = SF_OK;
    if (self->set == SET_OUT && is_committer(self) && !write)
        give_up(self, "ended without writing");
    if (self->set == SET_SETTLED) {
        self->set = SET_NONE;
        async_op_conclude(self, is_committer(self) && !write ? &(sf_error){0} : &self->verdict);
        return SF_OK;
    }
    self->set = SET_RETURNED;
    self->returned_ns = sf_now_ns();
    if (write)
        async_op_queue(self, &commit);
    return SF_OK;
}

/* A rank that has ended and commits nothing may go, unless all who could finish the pass have. */
static bool is_missed(const async_op *self)
{
    bool anyone_left = false;
    for (const async_op *each = self->daemon->async_ops; each; each = each->next)
        anyone_left |= holds(each, self->table) && each->connection;
    return self->set == SET_OUT || is_committer(self) || !anyone_left;
}

void working_set_abandon(async_op *self)
{
    if (holds(self, self->table) && is_missed(self) && !is_committing(self))
        give_up(self, "left before the commit");
    if (self->set != SET_SETTLED)
        return;
    self->set = SET_NONE;
    if (self->state == ASYNC_OP_IDLE)
        async_op_conclude(self, &self->verdict);
}
