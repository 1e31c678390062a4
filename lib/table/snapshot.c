#include "table/snapshot.h"

#include <string.h>

#include "table/operation.h"

static sf_snapshot *snapshot_of(void *operation)
{
    return &((sf_operation *)operation)->snapshot;
}

size_t sf_slices_of_snapshot(void *operation)
{
    return sf_ceil_div(snapshot_of(operation)->rows, SF_SLICE_KEYS);
}

/* A copy only spares writers a wait, so it leaves half of the free memory to loads and readers. */
static sf_result take(void *operation, size_t lane, size_t item, sf_error *error)
{
    const sf_row_table *table = *((sf_operation *)operation)->table;
    sf_snapshot *self = snapshot_of(operation);
    *self = (sf_snapshot){.rows = table->rows,
                          .steps = table->steps,
                          .row_bytes = table->row_bytes,
                          .commit = table->commit};
    size_t bytes = self->rows * self->row_bytes;
    if (bytes > sf_pool_room(table->pool) / 2 ||
        sf_region_allocate(&self->copy, table->pool, SF_TABLES, bytes, error) != SF_OK)
        self->borrowed = table;
    return SF_OK;
}

static size_t slices_to_copy(void *operation)
{
    return snapshot_of(operation)->borrowed ? 0 : sf_slices_of_snapshot(operation);
}

static sf_result copy(void *operation, size_t lane, size_t item, sf_error *error)
{
    const sf_row_table *table = *((sf_operation *)operation)->table;
    sf_snapshot *self = snapshot_of(operation);
    sf_slice rows = sf_slice_of(item, SF_SLICE_KEYS, self->rows);
    for (uint32_t row = (uint32_t)rows.first; row < rows.stop; row++)
        memcpy((char *)self->copy.at + row * self->row_bytes, sf_row_table_row(table, row),
               self->row_bytes);
    return SF_OK;
}

const sf_phase sf_snapshot_phases[] = {{NULL, take}, {slices_to_copy, copy}, {0}};

sf_result sf_snapshot_release(void *operation, size_t lane, size_t item, sf_error *error)
{
    sf_snapshot *self = snapshot_of(operation);
    sf_region_free(&self->copy);
    self->borrowed = NULL;
    return SF_OK;
}
