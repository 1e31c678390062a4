#include "pack/index_column.h"

#include <stdlib.h>

#include "pack/compiler.h"

#define NAME "index"

static sf_result measure(const sf_column_writer *writer, sf_pack_task *task, sf_column *column,
                         sf_error *error)
{
    column->shape[0] = task->selection.count;
    column->values_at = sf_pack_task_reserve(task, task->selection.count * sizeof(uint64_t));
    return SF_OK;
}

static sf_result fill(const sf_column_writer *writer, sf_pack_task *task, const sf_column *column,
                      char *data, sf_error *error)
{
    const sf_selection selection = task->selection;
    uint64_t *indexes = (uint64_t *)(data + column->values_at);
    for (uint32_t row = 0; row < selection.count; row++)
        indexes[row] = sf_selection_number(&selection, row);
    return SF_OK;
}

static sf_result compile(const sf_column_writer *writer, sf_compiler *compiler, sf_error *error)
{
    sf_compiler_add_output(compiler, writer->first_column,
                           (sf_expression){.source = {.kind = SF_FROM_INDEX, .length = 1}});
    return SF_OK;
}

sf_result sf_columns_add_index(sf_columns *columns, sf_error *error)
{
    SF_TRY(sf_columns_check_unused(columns, NAME, error));
    sf_column_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return sf_fail_memory(error);
    *writer =
        (sf_column_writer){.measure = measure, .fill = fill, .compile = compile, .free = free};
    SF_TRY(sf_columns_add(columns, writer, error));
    return sf_columns_declare(columns, NAME, SF_INT64) ? SF_OK : sf_fail_memory(error);
}
