#include "pack/gathered.h"

#include <stdlib.h>

#include "pack/compiler.h"

typedef struct {
    sf_selector selector;
    uint32_t field, array;
} field_reader;

static sf_result read_field(const sf_selector *selector, sf_pack_task *task, sf_error *error)
{
    const field_reader *self = SF_CONTAINER_OF(selector, const field_reader, selector);
    SF_TRY(sf_pack_task_locate(task, error));
    task->size_varies = true;
    return sf_array_read(&task->gathered.fields.at[self->array], task->selection.blocks->layout,
                         task->records.at, task->selection.count, self->field)
               ? SF_OK
               : sf_fail_memory(error);
}

static sf_result compile_field(const sf_selector *selector, sf_compiler *compiler, sf_error *error)
{
    const field_reader *self = SF_CONTAINER_OF(selector, const field_reader, selector);
    compiler->arrays[self->array] = sf_compiler_field(compiler, self->field);
    return SF_OK;
}

sf_result sf_columns_add_field_array(sf_columns *columns, uint32_t field, uint32_t *array,
                                     sf_error *error)
{
    field_reader *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *array = sf_columns_add_array(columns);
    *self = (field_reader){
        {.apply = read_field, .compile = compile_field, .free = free}, field, *array};
    return sf_columns_add_selector(columns, &self->selector, error);
}

sf_result sf_gathered_check_narrow(const sf_column *column, uint64_t bits, sf_error *error)
{
    if (bits <= INT32_MAX)
        return SF_OK;
    return sf_fail(error, SF_INVALID, "slot '%s' holds an id that is too large for int32",
                   column->name);
}

SF_TARGET_CLONES sf_result sf_gathered_fill(const sf_array *given, const sf_column *column,
                                            char *data, sf_error *error)
{
    const sf_array array = *given;
    char *values = data + column->values_at;
    size_t bytes = sf_column_value_bytes(column);
    uint64_t bits = 0;
    if (!array.is_view)
        bits = sf_gathered_write(
            (sf_span){array.values.at, (uint32_t)sf_array_count(&array), array.value_bytes},
            column->type, values);
    for (size_t row = 0; array.is_view && row < array.rows; row++)
        bits |= sf_gathered_write(sf_gathered_row(&array, row), column->type,
                                  values + sf_array_start(&array, row) * bytes);
    SF_TRY(sf_gathered_check_narrow(column, bits, error));
    const uint64_t offsets_at = column->offsets_at, lengths_at = column->lengths_at;
    for (size_t row = 0; offsets_at != SF_ABSENT && row <= array.rows; row++)
        ((int64_t *)(data + offsets_at))[row] = (int64_t)sf_array_start(&array, row);
    for (size_t row = 0; lengths_at != SF_ABSENT && row < array.rows; row++)
        ((int32_t *)(data + lengths_at))[row] =
            (int32_t)(sf_array_start(&array, row + 1) - sf_array_start(&array, row));
    return SF_OK;
}
