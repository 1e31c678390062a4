#include "pack/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ring/ring.h"

sf_result sf_columns_add_selector(sf_columns *columns, sf_selector *selector, sf_error *error)
{
    if (sf_vec_push(&columns->selectors, selector))
        return SF_OK;
    selector->free(selector);
    return sf_fail_memory(error);
}

sf_result sf_columns_add(sf_columns *columns, sf_column_writer *writer, sf_error *error)
{
    if (!sf_vec_push(&columns->writers, writer)) {
        writer->free(writer);
        return sf_fail_memory(error);
    }
    writer->first_column = (uint32_t)columns->table.count;
    if (writer->fill_device && !columns->device_writer)
        columns->device_writer = writer;
    return SF_OK;
}

sf_column *sf_columns_declare(sf_columns *columns, const char *name, sf_type type)
{
    sf_column column = {
        .type = type, .rank = 1, .part_of = -1, .offsets_at = SF_ABSENT, .lengths_at = SF_ABSENT};
    snprintf(column.name, sizeof column.name, "%s", name);
    if (!sf_vec_push(&columns->table, column))
        return NULL;
    return &columns->table.at[columns->table.count - 1];
}

sf_result sf_columns_add_gathered(sf_columns *columns, const char *name, const sf_slot *model,
                                  uint32_t array, sf_error *error)
{
    sf_slot slot = *model;
    slot.used = slot.gathered = true;
    slot.field = array;
    if (snprintf(slot.name, sizeof slot.name, "%s", name) >= SF_MAX_NAME)
        return sf_fail(error, SF_LIMIT, "the column '%s' has a name of over %d bytes", name,
                       SF_MAX_NAME - 1);
    return sf_vec_push(&columns->gathered, slot) ? SF_OK : sf_fail_memory(error);
}

sf_slot *sf_columns_find_gathered(const sf_columns *columns, const char *name)
{
    for (size_t i = 0; i < columns->gathered.count; i++)
        if (strcmp(columns->gathered.at[i].name, name) == 0)
            return &columns->gathered.at[i];
    return NULL;
}

sf_result sf_columns_check_unused(const sf_columns *columns, const char *name, sf_error *error)
{
    for (size_t i = 0; i < columns->table.count; i++)
        if (strcmp(columns->table.at[i].name, name) == 0)
            return sf_fail(error, SF_INVALID, "the %s column clashes with the slot '%s'", name,
                           name);
    return SF_OK;
}

sf_result sf_columns_select(const sf_columns *columns, sf_pack_task *task, sf_error *error)
{
    sf_pack_task_select(task, task->selection);
    if (!sf_arrays_extend(&task->gathered, columns->array_count))
        return sf_fail_memory(error);
    for (size_t i = 0; i < columns->selectors.count; i++)
        SF_TRY(columns->selectors.at[i]->apply(columns->selectors.at[i], task, error));
    return SF_OK;
}

sf_result sf_columns_measure(const sf_columns *columns, sf_pack_task *task, sf_error *error)
{
    SF_TRY(sf_columns_select(columns, task, error));
    return sf_columns_lay_out(columns, task, error);
}

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_error *error)
{
    return writer->measure(writer, task, task->table.at + writer->first_column, error);
}

sf_result sf_columns_lay_out(const sf_columns *columns, sf_pack_task *task, sf_error *error)
{
    if (task->table.count == 0) {
        if (!sf_vec_reserve(&task->table, columns->table.count))
            return sf_fail_memory(error);
        task->table.count = columns->table.count;
        memcpy(task->table.at, columns->table.at, task->table.count * sizeof(sf_column));
    }
    task->bytes = 0;
    for (size_t i = columns->writers.count; i-- > 0;)
        if (columns->writers.at[i] != columns->device_writer)
            SF_TRY(measure(columns->writers.at[i], task, error));
    task->host_bytes = task->bytes;
    if (columns->device_writer)
        SF_TRY(measure(columns->device_writer, task, error));
    if (task->bytes > SF_MAX_BATCH_BYTES)
        return sf_fail(error, SF_LIMIT,
                       "a batch of %" PRIu32 " records needs %s, and the limit is %s: lower "
                       "batch_size",
                       task->selection.count, sf_format_size(task->bytes).text,
                       sf_format_size(SF_MAX_BATCH_BYTES).text);
    return SF_OK;
}

sf_result sf_columns_fill(const sf_columns *columns, const sf_column_writer *skipped,
                          sf_pack_task *task, char *data, sf_error *error)
{
    for (size_t i = 0; i < columns->writers.count; i++) {
        const sf_column_writer *writer = columns->writers.at[i];
        if (writer != skipped)
            SF_TRY(writer->fill(writer, task, task->table.at + writer->first_column, data, error));
    }
    return SF_OK;
}

void sf_columns_free(sf_columns *columns)
{
    for (size_t i = 0; i < columns->selectors.count; i++)
        columns->selectors.at[i]->free(columns->selectors.at[i]);
    free(columns->selectors.at);
    for (size_t i = 0; i < columns->writers.count; i++)
        columns->writers.at[i]->free(columns->writers.at[i]);
    free(columns->writers.at);
    free(columns->gathered.at);
    free(columns->is_stacked);
    free(columns->table.at);
    *columns = (sf_columns){0};
}
