#include "daemon/table/file_op.h"

#include <stdlib.h>

/* A save is three lists of phases, so that the table can be unlocked between them. */
static const sf_phase *next_list(const file_op *self, const sf_error *outcome)
{
    if (outcome->result != SF_OK || !(table_op_traits(&self->base) & SAVES) ||
        self->list == sf_publish_phases)
        return NULL;
    if (self->list != sf_snapshot_phases)
        return sf_publish_phases;
    return self->base.kind == TABLE_EXPORT ? sf_export_phases : sf_save_phases;
}

sf_result file_op_may_start(void *state, op_work *work, sf_error *error)
{
    file_op *self = state;
    table_op *base = &self->base;
    if (!self->list) {
        SF_TRY(table_op_may_lock(base, error));
        self->work = (sf_file_op){.table = &base->table->rows,
                                  .spec = &base->settings->spec,
                                  .pool = base->pool,
                                  .path = self->path,
                                  .own_path = base->settings->file,
                                  .known = &base->table->known};
        self->list = table_op_lock(base, NULL).phases;
    }
    *work = (op_work){.phases = self->list, .context = &self->work};
    return SF_OK;
}

void file_op_clean_up(void *state, const sf_error *outcome)
{
    file_op *self = state;
    if (!next_list(self, outcome))
        sf_file_op_finish(&self->work);
}

bool file_op_finished(void *state, const sf_error *outcome)
{
    file_op *self = state;
    self->list = next_list(self, outcome);
    if (!self->work.snapshot.borrowed)
        table_op_finished(state, outcome);
    if (!self->list)
        self->base.table->lock.is_on_file = false;
    return self->list;
}

bool file_op_is_current(const file_op *self)
{
    return self->base.settings->file && !table_file_changes(self->base.table, self->base.settings);
}

bool file_op_completed(void *state, sf_error *outcome)
{
    file_op *self = state;
    table *own = self->base.table;
    bool is_save = self->base.kind == TABLE_SAVE, is_load = self->base.kind == TABLE_LOAD;
    if (outcome->result == SF_OK && (is_save || is_load) && self->work.is_own_file &&
        file_op_is_current(self)) {
        own->saved = is_save ? (table_version){self->base.writes, self->work.snapshot.rows}
                             : (table_version){own->writes, own->stats.rows};
        own->save_error.result = SF_OK;
    }
    free(self->path);
    return table_op_completed(state, outcome);
}

/* A save that has begun runs to its end. */
bool file_op_abandoned(void *state)
{
    return !((file_op *)state)->list;
}
