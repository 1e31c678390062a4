/* dump: prints a line of JSON for each batch. */
#include <inttypes.h>
#include <math.h>

#include "daemon/cmd/ctl/ctl.h"

/* A float is printed as the double that equals it, so it reads back exactly at either width. */
static json_t *number_at(const sf_column *column, const void *values, int64_t i)
{
    if (column->type == SF_INT64)
        return json_sprintf("%" PRIu64, ((const uint64_t *)values)[i]);
    if (column->type == SF_INT32)
        return json_integer(((const int32_t *)values)[i]);
    if (column->type == SF_BOOL)
        return json_boolean(((const bool *)values)[i]);
    double value = ((const float *)values)[i];
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

static int set_integers(json_t *object, const char *key, const int64_t *numbers, size_t count)
{
    json_t *list = json_array();
    int failed = json_object_set_new(object, key, list);
    for (size_t i = 0; i < count && !failed; i++)
        failed = json_array_append_new(list, json_integer(numbers[i]));
    return failed;
}

/* Returns non-zero if memory ran out, as jansson does. */
static int add_column(json_t *columns, const sf_batch *batch, const sf_column *column)
{
    json_t *values = json_array(), *object = json_pack("{so}", "values", values);
    const char *data = sf_values(batch, column);
    const int64_t *offsets = sf_offsets(batch, column);
    int failed = json_object_set_new(columns, column->name, object);
    if (column->type == SF_BYTE) {
        for (uint32_t row = 0; row < sf_list_count(batch, column) && !failed; row++)
            failed = json_array_append_new(
                values,
                string_of_bytes(data + offsets[row], (size_t)(offsets[row + 1] - offsets[row])));
        return failed;
    }
    int64_t count = 1;
    for (uint32_t i = 0; i < column->rank; i++)
        count *= column->shape[i];
    for (int64_t i = 0; i < count && !failed; i++)
        failed = json_array_append_new(values, number_at(column, data, i));
    return failed ||
           (offsets ? set_integers(object, "offsets", offsets, sf_list_count(batch, column) + 1)
                    : set_integers(object, "shape", column->shape, column->rank));
}

static sf_result print_batch(const sf_batch *served, void *context, sf_error *error)
{
    const sf_batch *batch;
    SF_TRY(sf_batch_to_host(served, &batch, error));
    json_t *line =
        json_pack("{sI so* s{}}", "size", (json_int_t)batch->size, "real",
                  batch->real < batch->size ? json_integer(batch->real) : NULL, "columns");
    int failed = !line;
    for (uint32_t i = 0; i < batch->column_count && !failed; i++)
        if (batch->columns[i].parts == 0)
            failed = add_column(json_object_get(line, "columns"), batch, &batch->columns[i]);
    sf_result result = failed ? sf_fail_memory(error) : print_json(line, 0, error);
    json_decref(line);
    sf_batch_release(batch);
    return result;
}

sf_result run_dump(const invocation *call, sf_error *error)
{
    sf_reader_options options = call->reader;
    sf_reader *reader;
    SF_TRY(find_or_load_finite_pass(call, &options.pass, error));
    SF_TRY(sf_reader_open(call->client, &options, &reader, error));
    sf_result result = visit_epoch(reader, print_batch, NULL, error);
    sf_reader_close(reader);
    return result;
}
