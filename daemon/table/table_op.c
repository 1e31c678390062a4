#include "daemon/table/table_op.h"

#include <inttypes.h>

#include "table/file_op.h"
#include "table/lookups.h"
#include "table/sweeps.h"
#include "table/working_set.h"

static const struct {
    const sf_phase *phases;
    unsigned traits;
} kinds[] = {
    [TABLE_READ] = {sf_read_phases, READS_SHM | GROWS},
    [TABLE_SET] = {sf_set_phases, READS_SHM | WRITES},
    [TABLE_ADD] = {sf_add_phases, READS_SHM | WRITES},
    [TABLE_PUSH] = {sf_push_phases, READS_SHM | WRITES},
    [TABLE_CATCH_UP] = {sf_catch_up_phases, EXCLUSIVE | WRITES},
    [TABLE_SHRINK] = {sf_shrink_phases, EXCLUSIVE | WRITES},
    [TABLE_CLEAR] = {sf_clear_phases, EXCLUSIVE | WRITES | REPLACES_ROWS},
    [TABLE_LIST] = {sf_list_phases, EXCLUSIVE},
    [TABLE_ADD_TABLE] = {sf_add_table_phases, EXCLUSIVE | WRITES},
    [TABLE_ADD_TO_DENSE] = {sf_add_to_dense_phases, EXCLUSIVE | READS_SHM},
    [TABLE_SAVE] = {sf_snapshot_phases, SAVES | ON_FILE},
    [TABLE_LOAD] = {sf_load_phases, EXCLUSIVE | ON_FILE | WRITES | REPLACES_ROWS},
    [TABLE_EXPORT] = {sf_snapshot_phases, SAVES | ON_FILE},
    [TABLE_IMPORT] = {sf_import_phases, EXCLUSIVE | ON_FILE | WRITES | REPLACES_ROWS},
    [TABLE_KEYS] = {sf_copy_keys_phases, NO_TABLE | NEEDS_KEYS},
    [TABLE_ADMIT] = {sf_admit_phases, EXCLUSIVE | NEEDS_KEYS | WRITES},
    [TABLE_BEGIN] = {sf_begin_phases, EXCLUSIVE | NEEDS_KEYS | GROWS},
    [TABLE_COMMIT] = {sf_commit_phases, EXCLUSIVE | NEEDS_KEYS | WRITES},
};

unsigned table_op_traits(const table_op *self)
{
    return kinds[self->kind].traits;
}

void table_op_retain(table_op *self)
{
    if (self->table) {
        self->table->ops++;
        self->table->changers += self->is_changer;
    }
    if (self->other)
        self->other->ops++;
}

void table_op_explain(const table_op *self, sf_error *outcome)
{
    if (self->table && outcome->result != SF_OK)
        sf_error_within(outcome, "table '%s'", self->table->name);
}

bool table_op_completed(void *state, sf_error *outcome)
{
    table_op *self = state;
    table_op_explain(self, outcome);
    if (self->table) {
        self->table->ops--;
        self->table->changers -= self->is_changer;
    }
    if (self->other)
        self->other->ops--;
    self->table = self->other = NULL;
    return false;
}

sf_result table_op_may_lock(table_op *self, sf_error *error)
{
    table *own = self->table, *other = self->other;
    if (!own)
        return SF_OK;
    unsigned traits = table_op_traits(self);
    uint64_t update = async_ops_update_count(own->daemon);
    if (!table_lock_admits(&own->lock, traits, update) ||
        (other && !table_lock_admits(&other->lock, EXCLUSIVE, update)))
        return SF_PENDING;
    const table *broken = other && other->broken.result != SF_OK ? other : own;
    if (broken->broken.result != SF_OK && !(traits & REPLACES_ROWS))
        return sf_fail(error, broken->broken.result, "%s; load or clear '%s' to go on",
                       broken->broken.message, broken->name);
    if (traits & WRITES && self->kind != TABLE_COMMIT && !TAILQ_EMPTY(&own->ranks))
        return sf_fail(error, SF_DENIED,
                       "pass %" PRIu64 " is open, and until it ends only its committers may write",
                       own->open_pass);
    return SF_OK;
}

op_work table_op_lock(table_op *self, void *context)
{
    unsigned traits = table_op_traits(self);
    if (self->table) {
        table_lock_acquire(&self->table->lock, traits);
        self->writes = self->table->writes;
        self->is_locked = true;
    }
    if (self->other)
        table_lock_acquire(&self->other->lock, EXCLUSIVE);
    return (op_work){
        .phases = kinds[self->kind].phases, .context = context, .urgent = traits & READS_SHM};
}

bool table_op_finished(void *state, const sf_error *outcome)
{
    table_op *self = state;
    if (!self->is_locked)
        return false;
    table *own = self->table;
    const sf_row_table *rows = own->rows;
    unsigned traits = table_op_traits(self);
    own->stats = (table_stats){
        .rows = rows->rows, .bytes = rows->bytes, .steps = rows->steps, .commit = rows->commit};
    if (outcome->result == SF_OK && traits & REPLACES_ROWS)
        own->broken.result = SF_OK;
    if (outcome->result == SF_OK && traits & WRITES)
        own->writes++;
    table_lock_release(&own->lock, traits);
    if (self->other)
        table_lock_release(&self->other->lock, EXCLUSIVE);
    self->is_locked = false;
    return false;
}
