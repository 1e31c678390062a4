#include "pack/groups.h"

#include <stdlib.h>

#include "plan/plan.h"

typedef struct {
    sf_selector selector;
    const uint32_t *next;
    uint32_t array; /* holds a list of records for each group */
} member_selector;

static sf_result list_members(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const member_selector *self = SF_CONTAINER_OF(selector, const member_selector, selector);
    sf_selection selection = task->selection;
    sf_array *array = &task->gathered.fields.at[self->array];
    if (!sf_array_start_lists(array, selection.count, sizeof(uint64_t)))
        return sf_fail_memory(error);
    for (uint32_t group = 0; group < selection.count; group++) {
        uint64_t record = sf_selection_record(&selection, group);
        size_t count = 0;
        do {
            uint64_t *records = sf_array_open_row(array, count + 1);
            if (!records)
                return sf_fail_memory(error);
            records[count++] = record;
        } while ((record = self->next[record]));
        sf_array_close_row(array, count);
        if (sf_array_count(array) > SF_MAX_BATCH_SIZE)
            return sf_fail(error, SF_LIMIT, "a batch of groups has more than %d records",
                           SF_MAX_BATCH_SIZE);
    }
    selection.groups = array->offsets.at;
    selection.group_count = selection.count;
    selection.real = selection.groups[selection.real];
    selection.count = selection.groups[selection.count];
    selection.list = sf_array_ids(array);
    task->size_varies = true;
    sf_pack_task_select(task, selection);
    return SF_OK;
}

sf_result sf_columns_add_group_members(sf_columns *columns, const uint32_t *next, sf_error *error)
{
    member_selector *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (member_selector){
        {.apply = list_members, .free = free}, next, sf_columns_add_array(columns)};
    return sf_columns_add_selector(columns, &self->selector, error);
}

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *columns,
                         sf_error *error)
{
    const uint64_t counts[] = {task->selection.count, task->selection.group_count + 1ULL};
    for (size_t i = 0; i < SF_COUNT(counts); i++) {
        columns[i].shape[0] = (int64_t)counts[i];
        columns[i].values_at = sf_pack_task_reserve(task, counts[i] * sizeof(int64_t));
    }
    return SF_OK;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *columns,
                      char *data, sf_error *error)
{
    const uint32_t *starts = task->selection.groups, count = task->selection.group_count;
    int64_t *index = (int64_t *)(data + columns[0].values_at),
            *offsets = (int64_t *)(data + columns[1].values_at);
    for (uint32_t group = 0; group <= count; group++)
        offsets[group] = starts[group];
    for (uint32_t group = 0; group < count; group++)
        for (uint32_t row = starts[group]; row < starts[group + 1]; row++)
            index[row] = group;
    return SF_OK;
}

sf_result sf_columns_add_group_index(sf_columns *columns, sf_error *error)
{
    SF_TRY(sf_columns_check_unused(columns, SF_GROUP_COLUMN, error));
    SF_TRY(sf_columns_check_unused(columns, SF_GROUP_OFFSETS_COLUMN, error));
    sf_column_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return sf_fail_memory(error);
    *writer = (sf_column_writer){.measure = measure, .fill = fill, .free = free};
    SF_TRY(sf_columns_add(columns, writer, error));
    bool is_declared = sf_columns_declare(columns, SF_GROUP_COLUMN, SF_INT64) &&
                       sf_columns_declare(columns, SF_GROUP_OFFSETS_COLUMN, SF_INT64);
    return is_declared ? SF_OK : sf_fail_memory(error);
}
