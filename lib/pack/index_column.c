#include <stdlib.h>

#include "pack/columns.h"

#define NAME "index"

static sf_result bound(const sf_producer *producer, sf_job *job, sf_column *column, sf_error *error)
{
    column->shape[0] = job->selection.count;
    column->values_at = sf_job_take(job, job->selection.count * sizeof(uint64_t));
    return SF_OK;
}

static sf_result fill(const sf_producer *producer, sf_job *job, const sf_column *column, char *data,
                      sf_error *error)
{
    const sf_selection selection = job->selection;
    uint64_t *indexes = (uint64_t *)(data + column->values_at);
    for (uint32_t row = 0; row < selection.count; row++)
        indexes[row] = selection.base + sf_selection_record(&selection, row);
    return SF_OK;
}

static void free_producer(sf_producer *producer)
{
    free(producer);
}

sf_result sf_columns_add_index(sf_columns *columns, sf_error *error)
{
    SF_TRY(sf_columns_check_free(columns, NAME, error));
    sf_producer *producer = malloc(sizeof *producer);
    if (!producer)
        return sf_fail_memory(error);
    *producer = (sf_producer){bound, fill, free_producer, 0};
    SF_TRY(sf_columns_add(columns, producer, error));
    return sf_columns_declare(columns, NAME, SF_INT64) ? SF_OK : sf_fail_memory(error);
}
