#include "pack/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

sf_result sf_columns_add(sf_columns *columns, sf_producer *producer, sf_error *error)
{
    producer->first_column = (uint32_t)columns->table.count;
    if (sf_vec_push(&columns->producers, producer))
        return SF_OK;
    producer->free(producer);
    return sf_fail_memory(error);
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

sf_result sf_columns_check_free(const sf_columns *columns, const char *name, sf_error *error)
{
    for (size_t i = 0; i < columns->table.count; i++)
        if (strcmp(columns->table.at[i].name, name) == 0)
            return sf_fail(error, SF_INVALID, "the %s column clashes with the slot '%s'", name,
                           name);
    return SF_OK;
}

sf_result sf_columns_bound(const sf_columns *columns, sf_job *job, sf_error *error)
{
    if (job->table.count == 0) {
        if (!sf_vec_reserve(&job->table, columns->table.count))
            return sf_fail_memory(error);
        job->table.count = columns->table.count;
        memcpy(job->table.at, columns->table.at, job->table.count * sizeof(sf_column));
    }
    if (columns->drawer)
        SF_TRY(columns->drawer->draw(columns->drawer, job, error));
    job->bytes = job->records.count = 0;
    for (size_t i = columns->producers.count; i-- > 0;) {
        const sf_producer *producer = columns->producers.at[i];
        SF_TRY(producer->bound(producer, job, job->table.at + producer->first_column, error));
    }
    if (job->bytes > SF_MAX_BATCH_BYTES)
        return sf_fail(error, SF_LIMIT,
                       "a batch of %" PRIu32 " records needs %s, and the limit is %s: lower "
                       "batch_size",
                       job->selection.count, sf_format_size(job->bytes).text,
                       sf_format_size(SF_MAX_BATCH_BYTES).text);
    return SF_OK;
}

sf_result sf_columns_fill(const sf_columns *columns, size_t first, sf_job *job, char *data,
                          sf_error *error)
{
    for (size_t i = first; i < columns->producers.count; i++) {
        const sf_producer *producer = columns->producers.at[i];
        SF_TRY(producer->fill(producer, job, job->table.at + producer->first_column, data, error));
    }
    return SF_OK;
}

void sf_columns_free(sf_columns *columns)
{
    for (size_t i = 0; i < columns->producers.count; i++)
        columns->producers.at[i]->free(columns->producers.at[i]);
    free(columns->producers.at);
    free(columns->table.at);
    *columns = (sf_columns){0};
}
