#include "pack/nested.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    sf_column_writer writer;
    sf_columns inner;
    uint32_t rows;
} nested_writer;

typedef struct {
    sf_pack_task task;
    uint64_t at; /* in the outer batch */
} nested_state;

static void release_state(void *state)
{
    sf_pack_task_free(&((nested_state *)state)->task);
}

static bool select_rows(const nested_writer *self, const sf_selection *outer, sf_pack_task *inner)
{
    uint32_t rows = self->rows ? self->rows : outer->group_count;
    if (!sf_vec_reserve(&inner->cursor_buffer, (rows + 1ULL) * sizeof(uint64_t)))
        return false;
    uint64_t *records = (uint64_t *)inner->cursor_buffer.at;
    for (uint32_t row = 0; row < rows; row++)
        records[row] = self->rows ? 0 : sf_selection_record(outer, outer->groups[row]);
    inner->selection = (sf_selection){.blocks = outer->blocks,
                                      .count = rows,
                                      .real = rows,
                                      .list = records,
                                      .epoch = outer->epoch,
                                      .position = outer->position};
    return true;
}

static uint64_t shifted(uint64_t place, uint64_t by)
{
    return place == SF_ABSENT ? SF_ABSENT : place + by;
}

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error)
{
    const nested_writer *self = SF_CONTAINER_OF(writer, const nested_writer, writer);
    nested_state *state = sf_pack_task_state(task, self);
    if (!state && (state = sf_pack_task_add_state(task, self, sizeof *state, release_state)))
        sf_pack_task_init(&state->task, task->growth_hook);
    if (!state || !select_rows(self, &task->selection, &state->task))
        return sf_fail_memory(error);
    SF_TRY(sf_columns_measure(&self->inner, &state->task, error));
    state->at = sf_pack_task_reserve(task, state->task.bytes);
    task->size_varies |= state->task.size_varies;
    for (size_t i = 0; i < self->inner.table.count; i++) {
        const sf_column *own = &state->task.table.at[i];
        memcpy(columns[i].shape, own->shape, sizeof own->shape);
        columns[i].values_at = own->values_at + state->at;
        columns[i].offsets_at = shifted(own->offsets_at, state->at);
        columns[i].lengths_at = shifted(own->lengths_at, state->at);
        if (own->lengths_at != SF_ABSENT || own->offsets_at != SF_ABSENT)
            columns[i].shape[1] = state->task.selection.count;
    }
    return SF_OK;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error)
{
    const nested_writer *self = SF_CONTAINER_OF(writer, const nested_writer, writer);
    nested_state *state = sf_pack_task_state(task, self);
    return sf_columns_fill(&self->inner, NULL, &state->task, data + state->at, error);
}

static void free_writer(void *writer)
{
    sf_columns_free(&((nested_writer *)writer)->inner);
    free(writer);
}

sf_result sf_columns_add_nested(sf_columns *columns, sf_columns *inner, uint32_t rows,
                                const char *prefix, sf_error *error)
{
    nested_writer *self = malloc(sizeof *self);
    if (!self) {
        sf_columns_free(inner);
        return sf_fail_memory(error);
    }
    *self = (nested_writer){{.measure = measure, .fill = fill, .free = free_writer}, *inner, rows};
    *inner = (sf_columns){0};
    SF_TRY(sf_columns_add(columns, &self->writer, error));
    for (size_t i = 0; i < self->inner.table.count; i++) {
        sf_column column = self->inner.table.at[i];
        column.part_of += column.part_of < 0 ? 0 : (int32_t)self->writer.first_column;
        if (column.parts)
            snprintf(column.name, sizeof column.name, "@%.16s_%.16s", prefix,
                     self->inner.table.at[i].name + 1);
        SF_TRY(sf_columns_check_unused(columns, column.name, error));
        if (!sf_vec_push(&columns->table, column))
            return sf_fail_memory(error);
    }
    return SF_OK;
}
