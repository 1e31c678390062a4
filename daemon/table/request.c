#include "daemon/table/request.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/auth/access.h"
#include "daemon/table/files.h"

static sf_result find_settings(const op_request *request, const char *name, right needed,
                               const table_config **settings, sf_error *error)
{
    const peer *who = &request->from->who;
    *settings = config_table(request->daemon->config, name);
    if (access_to_table(*settings, who) < needed)
        return sf_fail(error, SF_DENIED, "uid %u is not among the %s of a table '%s'", who->uid,
                       needed == MAY_READ ? "readers" : "writers", name);
    return *settings ? SF_OK : sf_fail(error, SF_NOT_FOUND, "there is no table '%s'", name);
}

static sf_result choose_table(table_op *self, const op_request *request, sf_error *error)
{
    unsigned traits = table_op_traits(self);
    const char *name = request->table;
    if (!name && self->pass) {
        const dataset_config *old = pass_dataset(self->pass);
        const dataset_config *now = config_dataset(request->daemon->config, old->name, NULL);
        name = now ? now->table : old->table;
        if (!name)
            return sf_fail(error, SF_INVALID, "dataset '%s' has no \"table\"", old->name);
    }
    if (!name)
        return sf_fail(error, SF_INVALID, "name a table");
    SF_TRY(find_settings(request, name, MAY_READ, &self->settings, error));
    const sf_row_table_spec *spec = &self->settings->spec;
    self->frozen = traits & GROWS && (request->frozen || spec->frozen);
    self->is_changer = traits & (WRITES | GROWS | ON_FILE) && !self->frozen;
    if (self->is_changer)
        SF_TRY(find_settings(request, name, MAY_ADMINISTER, &self->settings, error));
    if (spec->frozen && traits & WRITES && !(traits & REPLACES_ROWS))
        return sf_fail(error, SF_DENIED, "table '%s' is frozen", name);
    if (self->kind != TABLE_ADD_TABLE)
        return SF_OK;
    const char *other = request->other ? request->other : name;
    SF_TRY(find_settings(request, other, MAY_READ, &self->other_settings, error));
    if (self->other_settings == self->settings || self->other_settings->spec.width != spec->width)
        return sf_fail(error, SF_INVALID, "only another table of its width can be added to '%s'",
                       name);
    return SF_OK;
}

/* Whether the arrays are those that the operation reads. */
static bool counts_agree(table_op_kind kind, sf_shm_counts counts)
{
    if (kind == TABLE_ADD_TO_DENSE)
        return true;
    if (kind == TABLE_READ && counts.numbers)
        return counts.numbers == counts.keys;
    if (kind == TABLE_READ || kind == TABLE_SET)
        return counts.rows == counts.keys && !counts.numbers;
    return (counts.numbers ? counts.numbers == counts.rows + 1 : counts.rows == counts.keys) &&
           (!counts.weights || counts.weights == counts.keys);
}

static sf_result check_arrays(const table_op *self, sf_shm_counts counts, sf_error *error)
{
    const sf_row_table_spec *spec = &self->settings->spec;
    SF_TRY(shm_buffer_check(async_op_buffer(self->op), counts, counts_agree(self->kind, counts),
                            error));
    if (counts.width == spec->width || (self->kind == TABLE_READ && !counts.rows) ||
        (self->kind != TABLE_PUSH && counts.width == sf_row_floats(spec)))
        return SF_OK;
    return sf_fail(error, SF_INVALID,
                   "rows of %" PRIu64 " floats do not fit table '%s', whose width is %" PRIu32
                   " and state_width %" PRIu32,
                   counts.width, self->settings->name, spec->width, spec->state_width);
}

static sf_result choose_amount(table_op *self, float given, sf_error *error)
{
    bool is_rate = self->kind == TABLE_PUSH || self->kind == TABLE_CATCH_UP;
    self->amount = is_rate && given == 0 ? self->settings->spec.learning_rate : given;
    if (!isfinite(self->amount) || self->amount < 0)
        return sf_fail(error, SF_INVALID, "%s must be a number from 0, and not %g",
                       is_rate ? "a learning rate" : "the amount", self->amount);
    if (is_rate && self->amount == 0)
        return sf_fail(error, SF_INVALID, "give a learning rate: table '%s' has no learning_rate",
                       self->settings->name);
    return SF_OK;
}

sf_result table_request_check(table_op *self, async_op *op, const op_request *request,
                              sf_error *error)
{
    daemon_context *daemon = request->daemon;
    *self = (table_op){.op = op, .kind = request->kind};
    unsigned traits = table_op_traits(self);
    if (traits & NEEDS_KEYS) {
        SF_TRY(pass_by_id(daemon, request->pass, &self->pass, error));
        SF_TRY(access_require(daemon->config, &request->from->who, pass_dataset(self->pass)->name,
                              MAY_READ, error));
    }
    if (traits & NO_TABLE)
        return sf_shm_check(request->counts, error);
    SF_TRY(choose_table(self, request, error));
    SF_TRY(sf_shm_check(request->counts, error));
    if (traits & READS_SHM)
        SF_TRY(check_arrays(self, request->counts, error));
    return choose_amount(self, request->amount, error);
}

sf_result table_request_accept(table_op *self, const op_request *request, op_setup *setup,
                               sf_error *error)
{
    daemon_context *daemon = request->daemon;
    if (self->settings)
        SF_TRY(table_open(daemon, self->settings, &self->table, error));
    if (self->other_settings)
        SF_TRY(table_open(daemon, self->other_settings, &self->other, error));
    table_op_retain(self);
    /* A user who may write a table can fill the memory with rows anyway, so a budget would only
     * keep a large working set from being trained. */
    self->pool = self->is_changer ? daemon->pool : request->from->budget->pool;
    *setup = (op_setup){.pool = self->pool,
                        .pass = self->pass,
                        .pins_pass = self->is_changer,
                        .state_width = self->table ? self->table->state_width : 0};
    return SF_OK;
}
