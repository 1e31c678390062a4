/* A table's contents at one moment, for a save. Where memory allows, the rows are a copy, and the
 * table is free again. Otherwise the snapshot borrows the table, whose values must not change
 * meanwhile. Rows may be added at any time, since none moves. */
#pragma once

#include "table/table.h"

/* All zeros is an empty snapshot. */
typedef struct {
    uint32_t rows, steps;
    size_t row_bytes;
    sf_commit commit;
    sf_region copy;
    const sf_row_table *borrowed; /* NULL if the table is not needed */
} sf_snapshot;

/* Unless the snapshot borrows the table, each slice of SF_SLICE_ROWS must then be copied. */
void sf_snapshot_init(sf_snapshot *snapshot, const sf_row_table *table);
void sf_snapshot_copy_slice(sf_snapshot *snapshot, const sf_row_table *table, size_t slice);

/* Frees the copy, or stops borrowing the table. The counts stay. */
void sf_snapshot_release(sf_snapshot *snapshot);

static inline const sf_row *sf_snapshot_row(const sf_snapshot *self, uint64_t position)
{
    if (self->borrowed)
        return sf_row_table_row(self->borrowed, (uint32_t)position);
    return (const sf_row *)((const char *)self->copy.at + position * self->row_bytes);
}
