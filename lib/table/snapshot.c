#include "table/snapshot.h"

#include <string.h>

#include "runtime/phases.h"

/* A copy only spares writers a wait, so it leaves half of the free memory to loads and readers. */
void sf_snapshot_init(sf_snapshot *self, const sf_row_table *table)
{
    *self = (sf_snapshot){.rows = table->rows,
                          .steps = table->steps,
                          .row_bytes = table->row_bytes,
                          .commit = table->commit};
    size_t bytes = self->rows * self->row_bytes;
    sf_error ignored;
    if (bytes > sf_pool_room(table->pool) / 2 ||
        sf_region_allocate(&self->copy, table->pool, SF_TABLES, bytes, &ignored) != SF_OK)
        self->borrowed = table;
}

void sf_snapshot_copy_slice(sf_snapshot *self, const sf_row_table *table, size_t slice)
{
    sf_slice rows = sf_slice_of(slice, SF_SLICE_ROWS, self->rows);
    for (uint32_t row = (uint32_t)rows.first; row < rows.stop; row++)
        memcpy((char *)self->copy.at + row * self->row_bytes, sf_row_table_row(table, row),
               self->row_bytes);
}

void sf_snapshot_release(sf_snapshot *self)
{
    sf_region_free(&self->copy);
    self->borrowed = NULL;
}
