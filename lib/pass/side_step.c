#include "pass/side_step.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool append(sf_arrays *table, const sf_arrays *more)
{
    for (size_t i = 0; i < table->fields.count; i++)
        if (!sf_array_append(&table->fields.at[i], &more->fields.at[i]))
            return false;
    table->rows += more->rows;
    return true;
}

static sf_result copy_records(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_side_step *self = context;
    const sf_blocks *blocks = &self->data->blocks;
    sf_arrays some = sf_arrays_of(&self->tracker.growth_hook);
    bool is_copied = sf_arrays_extend(&self->table, self->data->spec->schema->field_count);
    while (is_copied && self->table.rows < blocks->records)
        is_copied = sf_arrays_read(&some, blocks, self->table.rows, blocks->records, NULL) &&
                    append(&self->table, &some);
    sf_arrays_free(&some);
    if (is_copied && append(&self->table, self->miss))
        return SF_OK;
    return sf_tracker_explain(&self->tracker, sf_fail_memory(error), error);
}

static size_t count_keys(void *context)
{
    return ((sf_side_step *)context)->key_count;
}

static sf_result index_key(void *context, size_t lane, size_t nth, sf_error *error)
{
    sf_side_step *self = context;
    const sf_slot *slots = self->data->spec->schema->slots.at;
    const char *name = slots[self->keys[nth].slot].name;
    const sf_array *keys = &self->table.fields.at[slots[self->keys[nth].value].field];
    uint64_t rows[2];
    self->indexes[nth].pool = self->data->pool;
    sf_result result = sf_side_index_build(&self->indexes[nth], keys, rows, error);
    if (result != SF_DATA)
        return result;
    if (rows[0] == rows[1])
        return sf_fail(error, SF_DATA,
                       "slot '%s' is a join's key, and record %" PRIu64
                       " has no value in it, or several",
                       name, rows[0] + 1);
    char value[32] = "";
    if (sf_array_ids(keys)[rows[0]] < 1ULL << 53) /* and so is no hash of text */
        snprintf(value, sizeof value, " %" PRIu64, sf_array_ids(keys)[rows[0]]);
    return sf_fail(error, SF_DATA,
                   "slot '%s' is a join's key, and must be unique: records %" PRIu64 " and %" PRIu64
                   " have the duplicate key%s",
                   name, rows[0] + 1, rows[1] + 1, value);
}

static const sf_phase phases[] = {
    {.work = copy_records}, {.count = count_keys, .work = index_key}, {0}};

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    sf_side_step *self = SF_CONTAINER_OF(step, sf_side_step, step);
    if (iteration > 0)
        return SF_OK;
    self->data = data;
    self->tracker = sf_tracker_of(data->pool, SF_PASSES);
    self->table = sf_arrays_of(&self->tracker.growth_hook);
    if (!(self->indexes = calloc(self->key_count, sizeof *self->indexes)))
        return sf_fail_memory(error);
    *work = (sf_step_work){.phases = phases, .context = self, .lanes = data->lanes};
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    if (!succeeded)
        sf_side_step_free(SF_CONTAINER_OF(step, sf_side_step, step));
}

sf_side_step sf_side_step_of(const sf_side_key *keys, size_t key_count, const sf_arrays *miss)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    return (sf_side_step){.step.ops = &ops, .keys = keys, .key_count = key_count, .miss = miss};
}

void sf_side_step_free(sf_side_step *self)
{
    for (size_t i = 0; self->indexes && i < self->key_count; i++)
        sf_key_table_free(&self->indexes[i]);
    free(self->indexes);
    self->indexes = NULL;
    sf_arrays_free(&self->table);
    sf_tracker_clear(&self->tracker);
}

uint64_t sf_side_step_bytes(const sf_side_step *self)
{
    uint64_t bytes = self->tracker.charged;
    for (size_t i = 0; self->indexes && i < self->key_count; i++)
        bytes += self->indexes[i].entries.bytes;
    return bytes;
}
