/* The operations on a pass's keys, above all begin pass and end pass. The operations that hold a
 * table's working set are its *open pass*: one for each rank of one world, all on one pass. It is
 * committed once every rank has begun and every committer has ended, and is aborted if a rank
 * leaves before its end has been answered. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "daemon/core/log.h"
#include "daemon/table/files.h"
#include "daemon/table/request.h"
#include "plan/plan.h"
#include "table/working_set.h"

enum {
    RANK_POLL_MS = 250
};

typedef enum {
    SET_NONE,     /* also for keys, admit and a frozen begin, which open no pass */
    SET_WANTED,   /* waiting to begin */
    SET_TRAINING, /* in the open pass */
    SET_RETURNED, /* in the open pass, and the client has ended */
    SET_ORPHANED, /* the pass ended, as `verdict` says, before this rank did */
    SET_SAVING,   /* committed, and waiting for the table's automatic save */
} set_state;

typedef struct working_set {
    table_op base;
    set_state state;
    uint32_t rank, world;
    bool split, is_abandoned;
    uint64_t returned_ns;
    sf_error verdict;
    sf_region copies; /* the commit's array of each committer's rows */
    sf_working_set_op work;
    TAILQ_ENTRY(working_set) link; /* in the table's `ranks` */
} working_set;

static bool is_in_open_pass(const working_set *self)
{
    return self->state == SET_TRAINING || self->state == SET_RETURNED;
}

static bool is_committer(const working_set *self)
{
    return self->split || self->rank == 0;
}

/* Keeps the table's `ranks` in step. */
static void change_state(working_set *self, set_state state)
{
    table *own = self->base.table;
    if (is_in_open_pass(self))
        TAILQ_REMOVE(&own->ranks, self, link);
    self->state = state;
    if (is_in_open_pass(self)) {
        TAILQ_INSERT_TAIL(&own->ranks, self, link);
        own->open_pass = pass_id(self->base.pass);
    }
}

/* A rank that still trains learns the verdict when it ends. With `awaits_save` the next pass may
 * begin now, but the committers are answered only once this one is on disk, so that whatever they
 * save after that is never ahead of the rows. */
static void close_pass(table *own, const sf_error *verdict, bool awaits_save)
{
    for (working_set *each; (each = TAILQ_FIRST(&own->ranks));) {
        each->verdict = *verdict;
        each->base.writes = own->writes;
        if (awaits_save && is_committer(each))
            change_state(each, SET_SAVING);
        else if (each->state == SET_TRAINING && !each->is_abandoned)
            change_state(each, SET_ORPHANED);
        else
            change_state(each, SET_NONE);
        if (each->state == SET_NONE && !async_op_is_running(each->base.op))
            async_op_complete(each->base.op, verdict);
    }
}

static void abort_pass(const working_set *self, const char *why)
{
    sf_error verdict;
    sf_error_set(&verdict, SF_CANCELLED,
                 "pass %" PRIu64 " was not written back: rank %" PRIu32 " %s",
                 pass_id(self->base.pass), self->rank, why);
    if (self->world > 1 || !async_op_client(self->base.op))
        log_warning("table '%s': %s", self->base.table->name, verdict.message);
    close_pass(self->base.table, &verdict, false);
}

static sf_result check(void *state, async_op *op, const op_request *request, op_setup *setup,
                       sf_error *error)
{
    working_set *self = state;
    SF_TRY(table_request_check(&self->base, op, request, error));
    if (request->kind == TABLE_BEGIN) {
        if (request->rank >= request->world || request->world > SF_MAX_WORLD)
            return sf_fail(error, SF_INVALID, "rank must be below world, and that at most %d",
                           SF_MAX_WORLD);
        if (request->world > 1 && pass_hosts(self->base.pass) > 1)
            return sf_fail(error, SF_INVALID,
                           "the pass spans hosts and a table does not: each host has its own, "
                           "which one rank trains with world 1");
        self->state = self->base.frozen ? SET_NONE : SET_WANTED;
        self->rank = request->rank;
        self->world = request->world;
        self->split = request->split;
    }
    return table_request_accept(&self->base, request, setup, error);
}

/* ---- Waiting ---- */

/* A rank that is already in the open pass has come for the next, and waits. A rank that is missing
 * from it and asks for another pass would deadlock with the ranks that wait for it, and so fails.
 */
static sf_result may_begin(const working_set *self, sf_error *error)
{
    const working_set *each, *other = NULL;
    TAILQ_FOREACH (each, &self->base.table->ranks, link) {
        if (each->rank == self->rank && each->state == SET_TRAINING &&
            async_op_client(each->base.op) == async_op_client(self->base.op))
            return sf_fail(error, SF_INVALID, "this client has pass %" PRIu64 " open: end it first",
                           pass_id(each->base.pass));
        if (!other || other->rank != self->rank)
            other = each;
    }
    if (other && (other->rank == self->rank || other->world != self->world))
        return SF_PENDING;
    if (!other || (other->base.pass == self->base.pass && other->split == self->split))
        return SF_OK;
    return sf_fail(error, SF_INVALID,
                   "rank %" PRIu32 " has begun pass %" PRIu64
                   " %s split: all ranks must do the same",
                   other->rank, pass_id(other->base.pass), other->split ? "with" : "without");
}

static void on_rank_timer(uv_timer_t *timer)
{
    daemon_update(timer->loop->data);
}

/* Nothing reports a rank that died before it began, so a committer waits only max_rank_wait. */
static void watch_for_absent_ranks(const working_set *self)
{
    daemon_context *daemon = self->base.table->daemon;
    uv_timer_t *timer = &daemon->tables->rank_timer;
    uint64_t max_wait_ns = self->base.settings->max_rank_wait_ns;
    if (!max_wait_ns)
        return;
    if (sf_now_ns() - self->returned_ns >= max_wait_ns)
        abort_pass(self, "waited max_rank_wait for ranks that have not begun");
    else if (!uv_is_active((uv_handle_t *)timer) && !daemon->stopping)
        uv_timer_start(timer, on_rank_timer, RANK_POLL_MS, 0);
}

/* The commit is rank 0's work; the other committers only wait for it. */
static sf_result may_commit(const working_set *self)
{
    const working_set *each;
    uint32_t begun = 0, ready = 0;
    TAILQ_FOREACH (each, &self->base.table->ranks, link) {
        begun++;
        ready += each->state == SET_RETURNED || !is_committer(each);
    }
    if (self->rank == 0 && ready == self->world)
        return SF_OK;
    if (begun != self->world)
        watch_for_absent_ranks(self);
    return SF_PENDING;
}

/* ---- Running ---- */

static sf_result prepare_commit(working_set *self, sf_error *error)
{
    sf_working_set_op *work = &self->work;
    work->copy_count = self->split ? self->world : 1;
    SF_TRY(sf_region_allocate(&self->copies, self->base.pool, SF_TABLES,
                              work->copy_count * sizeof(float *), error));
    const float **copies = self->copies.at;
    const working_set *each;
    TAILQ_FOREACH (each, &self->base.table->ranks, link)
        if (is_committer(each))
            copies[each->rank] = sf_shm_arrays_of(each->work.shm).rows;
    work->copies = copies;
    work->commit.fingerprint = pass_fingerprint(self->base.pass);
    snprintf(work->commit.dataset, sizeof work->commit.dataset, "%s",
             pass_dataset(self->base.pass)->name);
    return SF_OK;
}

static sf_result may_start(void *state, op_work *work, sf_error *error)
{
    working_set *self = state;
    table_op *base = &self->base;
    const sf_keys *keys;
    if (self->state == SET_SAVING)
        return table_await_save(base->table, base->writes, error);
    SF_TRY(pass_keys_get(base->pass, base->pool, &keys, error));
    if (self->state == SET_WANTED)
        SF_TRY(may_begin(self, error));
    if (self->state == SET_RETURNED)
        SF_TRY(may_commit(self));
    SF_TRY(table_op_may_lock(base, error));
    self->work = (sf_working_set_op){.table = base->table ? base->table->rows : NULL,
                                     .spec = base->table ? &base->settings->spec : NULL,
                                     .keys = keys,
                                     .shm = &async_op_buffer(base->op)->view,
                                     .frozen = base->frozen};
    if (self->state == SET_WANTED)
        change_state(self, SET_TRAINING);
    if (self->state == SET_RETURNED && prepare_commit(self, error) != SF_OK) {
        close_pass(base->table, error, false);
        return SF_PENDING; /* that has completed this operation with the rest */
    }
    *work = table_op_lock(base, &self->work);
    return SF_OK;
}

static void clean_up(void *state, const sf_error *outcome)
{
    sf_region_free(&((working_set *)state)->copies);
}

static bool finished(void *state, const sf_error *outcome)
{
    working_set *self = state;
    table *own = self->base.table;
    table_op_finished(state, outcome);
    if (self->base.kind == TABLE_COMMIT) {
        bool awaits_save = outcome->result == SF_OK && table_save_on_commit(own);
        close_pass(own, outcome, awaits_save);
    } else if (outcome->result != SF_OK) {
        if (self->state == SET_TRAINING)
            abort_pass(self, "could not begin");
        change_state(self, SET_NONE);
    }
    return self->state == SET_SAVING;
}

static bool completed(void *state, sf_error *outcome)
{
    working_set *self = state;
    if (self->state == SET_WANTED || self->state == SET_SAVING)
        change_state(self, SET_NONE);
    if (self->state == SET_NONE)
        return table_op_completed(state, outcome);
    table_op_explain(&self->base, outcome);
    return true;
}

/* ---- Ending ---- */

sf_result working_set_end(async_op *op, bool write, sf_error *error)
{
    working_set *self = async_op_state(op, &working_set_class);
    if (!self || (self->state != SET_TRAINING && self->state != SET_ORPHANED))
        return sf_fail(error, SF_INVALID, "this is not the working set of a pass that is open");
    if (write && !is_committer(self))
        return sf_fail(error, SF_DENIED,
                       "rank %" PRIu32 " may not write: rank 0 commits, unless the keys are split",
                       self->rank);
    bool declines = is_committer(self) && !write;
    if (self->state == SET_TRAINING && declines)
        abort_pass(self, "ended without writing");
    if (self->state == SET_ORPHANED) {
        change_state(self, SET_NONE);
        async_op_complete(op, declines ? &(sf_error){0} : &self->verdict);
        return SF_OK;
    }
    change_state(self, SET_RETURNED);
    self->returned_ns = sf_now_ns();
    if (write) {
        self->base.kind = TABLE_COMMIT;
        async_op_requeue(op);
    }
    return SF_OK;
}

/* Whether the open pass can end well without this rank: its commit is already running, or the rank
 * has ended, commits nothing, and is not the last whose client is still there. */
static bool can_be_spared(const working_set *self)
{
    const working_set *each;
    bool anyone_left = false;
    TAILQ_FOREACH (each, &self->base.table->ranks, link) {
        if (each->base.kind == TABLE_COMMIT && async_op_is_running(each->base.op))
            return true;
        anyone_left |= async_op_client(each->base.op) != 0;
    }
    return self->state == SET_RETURNED && !is_committer(self) && anyone_left;
}

static bool abandoned(void *state)
{
    working_set *self = state;
    self->is_abandoned = true;
    if (is_in_open_pass(self) && !can_be_spared(self))
        abort_pass(self, "left before the commit");
    if (self->state == SET_ORPHANED) {
        change_state(self, SET_NONE);
        if (!async_op_is_running(self->base.op))
            async_op_complete(self->base.op, &self->verdict);
    }
    return self->state != SET_RETURNED && self->state != SET_SAVING;
}

const op_class working_set_class = {.state_bytes = sizeof(working_set),
                                    .check = check,
                                    .may_start = may_start,
                                    .clean_up = clean_up,
                                    .finished = finished,
                                    .completed = completed,
                                    .abandoned = abandoned};
