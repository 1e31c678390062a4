/* The classes of a client's lookups, sweeps, saves and loads: each binds one family of lib/table's
 * operations to the daemon's checks and locks. */
#include <stdlib.h>
#include <string.h>

#include "daemon/table/file_op.h"
#include "daemon/table/request.h"
#include "table/lookups.h"
#include "table/sweeps.h"

static sf_result check(void *state, async_op *op, const op_request *request, op_setup *setup,
                       sf_error *error)
{
    SF_TRY(table_request_check(state, op, request, error));
    return table_request_accept(state, request, setup, error);
}

/* ---- Lookups ---- */

typedef struct {
    table_op base;
    sf_lookup_op work;
} lookup_op;

static sf_result lookup_may_start(void *state, op_work *work, sf_error *error)
{
    lookup_op *self = state;
    table_op *base = &self->base;
    SF_TRY(table_op_may_lock(base, error));
    self->work = (sf_lookup_op){.table = base->table->rows,
                                .spec = &base->settings->spec,
                                .pool = base->pool,
                                .shm = &async_op_buffer(base->op)->view,
                                .frozen = base->frozen,
                                .learning_rate = base->amount};
    *work = table_op_lock(base, &self->work);
    return SF_OK;
}

static void lookup_clean_up(void *state, const sf_error *outcome)
{
    sf_lookup_op_finish(&((lookup_op *)state)->work);
}

static bool lookup_finished(void *state, const sf_error *outcome)
{
    lookup_op *self = state;
    self->base.table->ignored += self->work.ignored;
    return table_op_finished(state, outcome);
}

const op_class table_lookup_class = {.state_bytes = sizeof(lookup_op),
                                     .check = check,
                                     .may_start = lookup_may_start,
                                     .clean_up = lookup_clean_up,
                                     .finished = lookup_finished,
                                     .completed = table_op_completed};

/* ---- Sweeps ---- */

typedef struct {
    table_op base;
    sf_sweep_op work;
} sweep_op;

static sf_result sweep_may_start(void *state, op_work *work, sf_error *error)
{
    sweep_op *self = state;
    table_op *base = &self->base;
    SF_TRY(table_op_may_lock(base, error));
    self->work = (sf_sweep_op){.table = &base->table->rows,
                               .spec = &base->settings->spec,
                               .shm = &async_op_buffer(base->op)->view,
                               .amount = base->amount,
                               .other = base->other ? base->other->rows : NULL};
    *work = table_op_lock(base, &self->work);
    return SF_OK;
}

const op_class table_sweep_class = {.state_bytes = sizeof(sweep_op),
                                    .check = check,
                                    .may_start = sweep_may_start,
                                    .finished = table_op_finished,
                                    .completed = table_op_completed};

/* ---- Files ---- */

static sf_result file_check(void *state, async_op *op, const op_request *request, op_setup *setup,
                            sf_error *error)
{
    file_op *self = state;
    SF_TRY(table_request_check(&self->base, op, request, error));
    if (request->path && !peer_is_owner(&request->from->who))
        return sf_fail(error, SF_DENIED, "only the daemon's own user and root may name a file");
    bool is_paddle = request->kind == TABLE_EXPORT || request->kind == TABLE_IMPORT;
    const char *path = request->path || is_paddle ? request->path : self->base.settings->file;
    if (!path)
        return sf_fail(error, SF_INVALID, "name a file: %s",
                       is_paddle ? "a table's own is not in Paddle's format"
                                 : "the table has no \"file\"");
    self->path = strdup(path);
    sf_result result = self->path ? table_request_accept(&self->base, request, setup, error)
                                  : sf_fail_memory(error);
    if (result != SF_OK)
        free(self->path);
    return result;
}

const op_class table_file_class = {.state_bytes = sizeof(file_op),
                                   .check = file_check,
                                   .may_start = file_op_may_start,
                                   .clean_up = file_op_clean_up,
                                   .finished = file_op_finished,
                                   .completed = file_op_completed,
                                   .abandoned = file_op_abandoned};
