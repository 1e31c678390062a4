#include "daemon/table/request.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/auth/access.h"
#include "daemon/cluster/steps.h"
#include "daemon/table/files.h"
#include "daemon/table/working_set.h"
#include "plan/plan.h"

#define KIND(name) SFP__WORK__KIND__##name

enum {
    ASYNC_OPS_PER_CONNECTION = 4 /* on average */
};

static const work_kind kinds[] = {
    [KIND(RESERVE)] = {sf_reserve_phases, NO_TABLE},
    [KIND(READ)] = {sf_read_phases, OF_ASYNC_OP | GROWS},
    [KIND(SET)] = {sf_set_phases, OF_ASYNC_OP | WRITES},
    [KIND(ADD)] = {sf_add_phases, OF_ASYNC_OP | WRITES},
    [KIND(PUSH)] = {sf_push_phases, OF_ASYNC_OP | WRITES},
    [KIND(CATCH_UP)] = {sf_catch_up_phases, ALONE | WRITES},
    [KIND(SHRINK)] = {sf_shrink_phases, ALONE | WRITES},
    [KIND(CLEAR)] = {sf_clear_phases, ALONE | WRITES | STARTS_AFRESH},
    [KIND(LIST)] = {sf_list_phases, ALONE},
    [KIND(ADD_TABLE)] = {sf_add_table_phases, ALONE | WRITES},
    [KIND(ADD_TO_DENSE)] = {sf_add_to_dense_phases, ALONE | OF_ASYNC_OP},
    [KIND(KEYS)] = {sf_copy_keys_phases, NO_TABLE | OF_PASS},
    [KIND(ADMIT)] = {sf_admit_phases, ALONE | OF_PASS | WRITES},
    [KIND(BEGIN)] = {sf_begin_phases, ALONE | OF_PASS | GROWS},
    [KIND(EXPORT)] = {sf_export_phases, SAVES | ON_FILE},
    [KIND(IMPORT)] = {sf_import_phases, ALONE | ON_FILE | WRITES | STARTS_AFRESH},
    [KIND(TAKE)] = {exchange_take_phases, NO_TABLE | TRADES},
    [KIND(GIVE)] = {exchange_give_phases, NO_TABLE | TRADES},
};

/* NULL if there is no such work. */
static const work_kind *kind_of(Sfp__Work__Kind kind)
{
    if (kind == KIND(SAVE) || kind == KIND(LOAD))
        return kind == KIND(SAVE) ? &table_save_work : &table_load_work;
    return (size_t)kind < SF_COUNT(kinds) && kinds[kind].phases ? &kinds[kind] : NULL;
}

static sf_result reach_table(daemon_state *daemon, const client *from, const char *name,
                             right needed, const table_config **settings, sf_error *error)
{
    *settings = config_table(daemon->config, name);
    if (access_to_table(*settings, &from->who) < needed)
        return sf_fail(error, SF_DENIED, "uid %u is not among the %s of a table '%s'",
                       from->who.uid, needed == MAY_READ ? "readers" : "writers", name);
    return *settings ? SF_OK : sf_fail(error, SF_NOT_FOUND, "there is no table '%s'", name);
}

/* ---- One order ---- */

typedef struct {
    daemon_state *daemon;
    const client *from;
    const Sfp__Work *request;
    unsigned traits;
    async_op *async_op;
    pass *pass;
    const table_config *table, *other;
    sf_operation operation;
    const char *path;
} order;

static bool needs_writer(const order *self)
{
    return self->traits & (WRITES | GROWS | ON_FILE) && !self->operation.frozen;
}

static sf_result choose_table(order *self, sf_error *error)
{
    const Sfp__Work *request = self->request;
    const char *name = request->table;
    if (!name && self->pass) {
        const dataset_config *old = pass_dataset(self->pass);
        const dataset_config *now = config_dataset(self->daemon->config, old->name, NULL);
        if (!(name = (now ? now : old)->table))
            return sf_fail(error, SF_INVALID, "dataset '%s' has no \"table\"", old->name);
    }
    if (!name)
        return sf_fail(error, SF_INVALID, "name a table");
    SF_TRY(reach_table(self->daemon, self->from, name, MAY_READ, &self->table, error));
    const sf_row_table_spec *spec = self->operation.spec = &self->table->spec;
    self->operation.frozen = self->traits & GROWS && (request->frozen || spec->frozen);
    if (needs_writer(self))
        SF_TRY(reach_table(self->daemon, self->from, name, MAY_ADMINISTER, &self->table, error));
    if (spec->frozen && self->traits & WRITES && !(self->traits & STARTS_AFRESH))
        return sf_fail(error, SF_DENIED, "table '%s' is frozen", name);
    if (request->kind != KIND(ADD_TABLE))
        return SF_OK;
    SF_TRY(reach_table(self->daemon, self->from, request->other ? request->other : name, MAY_READ,
                       &self->other, error));
    if (self->other == self->table || self->other->spec.width != spec->width)
        return sf_fail(error, SF_INVALID, "only another table of its width can be added to '%s'",
                       name);
    return SF_OK;
}

static sf_result choose_file(order *self, sf_error *error)
{
    const Sfp__Work *request = self->request;
    bool is_paddles = request->kind == KIND(EXPORT) || request->kind == KIND(IMPORT);
    if (request->path && !peer_is_owner(&self->from->who))
        return sf_fail(error, SF_DENIED, "only the daemon's own user and root may name a file");
    if (!(self->path = request->path || is_paddles ? request->path : self->table->file))
        return sf_fail(error, SF_INVALID, "name a file: %s",
                       is_paddles ? "a table's own is not in Paddle's format"
                                  : "the table has no \"file\"");
    self->operation.own_path = self->table->file;
    return SF_OK;
}

/* Whether the arrays are those that the operation reads. */
static bool counts_agree(Sfp__Work__Kind kind, sf_shm_counts counts)
{
    if (kind == KIND(ADD_TO_DENSE))
        return true;
    if (kind == KIND(READ) && counts.numbers)
        return counts.numbers == counts.keys;
    if (kind == KIND(READ) || kind == KIND(SET))
        return counts.rows == counts.keys && !counts.numbers;
    return (counts.numbers ? counts.numbers == counts.rows + 1 : counts.rows == counts.keys) &&
           (!counts.weights || counts.weights == counts.keys);
}

static sf_result check_counts(order *self, sf_error *error)
{
    const Sfp__Counts *told = self->request->counts;
    Sfp__Work__Kind kind = self->request->kind;
    sf_shm_counts counts = {told->keys, told->numbers, told->weights, told->rows, told->width};
    SF_TRY(sf_shm_check(counts, error));
    self->operation.counts = counts;
    if (!(self->traits & (OF_ASYNC_OP | TRADES)))
        return SF_OK;
    if (!(self->pass ? counts.numbers > pass_hosts(self->pass) : counts_agree(kind, counts)) ||
        sf_shm_lay_out(counts).end >= self->async_op->buffer.bytes)
        return sf_fail(error, SF_PROTOCOL, "the counts do not fit the work or the tray");
    if (!self->table)
        return SF_OK;
    const sf_row_table_spec *spec = &self->table->spec;
    if (counts.width == spec->width || (kind == KIND(READ) && !counts.rows) ||
        (kind != KIND(PUSH) && counts.width == sf_row_floats(spec)))
        return SF_OK;
    return sf_fail(error, SF_INVALID,
                   "rows of %" PRIu64 " floats do not fit table '%s', whose width is %" PRIu32
                   " and state_width %" PRIu32,
                   counts.width, self->table->name, spec->width, spec->state_width);
}

static sf_result check_numbers(order *self, sf_error *error)
{
    const Sfp__Work *request = self->request;
    bool is_rate = request->kind == KIND(PUSH) || request->kind == KIND(CATCH_UP);
    float amount =
        is_rate && request->amount == 0 ? self->table->spec.learning_rate : request->amount;
    if (!isfinite(amount) || amount < 0)
        return sf_fail(error, SF_INVALID, "%s must be a number from 0, and not %g",
                       is_rate ? "a learning rate" : "the amount", amount);
    if (is_rate && amount == 0)
        return sf_fail(error, SF_INVALID, "give a learning rate: table '%s' has no learning_rate",
                       self->table->name);
    self->operation.amount = amount;
    if (request->kind == KIND(BEGIN) &&
        (request->rank >= request->world || request->world > SF_MAX_WORLD))
        return sf_fail(error, SF_INVALID, "rank must be below world, and that at most %d",
                       SF_MAX_WORLD);
    if (request->kind == KIND(BEGIN) && request->world > 1 && self->pass &&
        pass_hosts(self->pass) > 1)
        return sf_fail(
            error, SF_INVALID,
            "the pass spans hosts and a table does not: each host has its own, which one "
            "rank trains with world 1");
    return SF_OK;
}

static sf_result check(order *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    if (self->traits & (OF_PASS | TRADES)) {
        right needed = self->traits & TRADES ? MAY_ADMINISTER : MAY_READ;
        SF_TRY(pass_by_id(daemon, self->request->pass, &self->pass, error));
        SF_TRY(access_require(daemon->config, &self->from->who, pass_dataset(self->pass)->name,
                              needed, error));
    }
    if (self->request->kind == KIND(RESERVE) &&
        !access_may_reserve(daemon->config, &self->from->who))
        return sf_fail(error, SF_DENIED, "uid %u is not among the readers of any table",
                       self->from->who.uid);
    if (self->traits & NO_TABLE)
        return check_counts(self, error);
    SF_TRY(choose_table(self, error));
    if (self->traits & ON_FILE)
        SF_TRY(choose_file(self, error));
    SF_TRY(check_counts(self, error));
    return check_numbers(self, error);
}

/* One who may write a table or load a pass can fill the memory with that, so a budget would only
 * keep a large working set from being trained. */
static sf_pool *pool_for(const order *self)
{
    bool is_privileged = needs_writer(self) || self->traits & TRADES;
    return is_privileged ? self->daemon->pool : self->from->budget->pool;
}

static sf_result queue(const order *self, sf_error *error)
{
    daemon_state *daemon = self->daemon;
    const Sfp__Work *request = self->request;
    async_op *onto = self->async_op;
    table *rows = NULL, *other = NULL;
    if (self->table)
        SF_TRY(table_open(daemon, self->table, &rows, error));
    if (self->other)
        SF_TRY(table_open(daemon, self->other, &other, error));
    if (self->path && !(onto->path = strdup(self->path)))
        return sf_fail_memory(error);
    onto->operation = self->operation;
    onto->operation.pool = pool_for(self);
    onto->set = request->kind == KIND(BEGIN) && !self->operation.frozen ? SET_WANTED : SET_NONE;
    onto->state_width = rows ? rows->state_width : 0;
    onto->rank = request->rank;
    onto->world = request->world;
    onto->split = request->split;
    async_op_refer(onto, rows, other, self->pass, needs_writer(self));
    async_op_queue(onto, kind_of(request->kind));
    return SF_OK;
}

/* Each may take a mapping and a descriptor, of which the process has only so many. */
static sf_result new_async_op(daemon_state *daemon, const client *from, uint32_t number,
                              async_op **out, sf_error *error)
{
    budget *user = from->budget;
    uint64_t most = SF_MAX_SHM_BUFFERS + ASYNC_OPS_PER_CONNECTION * daemon->config->max_connections;
    if (!user->is_owners && user->async_ops >= most)
        return sf_fail(error, SF_LIMIT,
                       "uid %u has %zu working sets and calls at once, which is all that "
                       "max_connections allows",
                       user->uid, user->async_ops);
    *out = async_op_new(daemon, from->id, number, user);
    return *out ? SF_OK : sf_fail_memory(error);
}

sf_result table_request_submit(daemon_state *daemon, const client *from, const Sfp__Work *request,
                               async_op **out, sf_error *error)
{
    if (request->tray >= SF_MAX_SHM_BUFFERS)
        return sf_fail(error, SF_LIMIT, "a client may have %d working sets and calls at once",
                       SF_MAX_SHM_BUFFERS);
    if (!(*out = async_op_find(daemon, from->id, request->tray)))
        SF_TRY(new_async_op(daemon, from, request->tray, out, error));
    if ((*out)->state != ASYNC_OP_IDLE || ((*out)->set != SET_NONE && request->kind != KIND(END)))
        return sf_fail(error, SF_PROTOCOL, "the tray is in use");
    if (request->kind == KIND(END))
        return working_set_return(*out, request->write, error);
    if (!kind_of(request->kind))
        return sf_fail(error, SF_PROTOCOL, "slotfeedd " SF_VERSION " does not know this work");
    order self = {daemon, from, request, kind_of(request->kind)->traits, *out};
    SF_TRY(check(&self, error));
    return queue(&self, error);
}
