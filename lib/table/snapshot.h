/* A table as it stood at one moment, for a save. Where memory allows, its rows are a copy, and the
 * table is free again. Otherwise they are the table's own, whose values must not change meanwhile.
 * Rows may be added at any time, since none moves. */
#pragma once

#include "table/table.h"

/* All zeros is an empty one. */
typedef struct {
    uint32_t rows, steps;
    size_t row_bytes;
    sf_commit commit;
    sf_region copy;
    const sf_row_table *borrowed; /* NULL once the table is not needed */
} sf_snapshot;

static inline const sf_row *sf_snapshot_row(const sf_snapshot *self, uint64_t position)
{
    if (self->borrowed)
        return sf_row_table_row(self->borrowed, (uint32_t)position);
    return (const sf_row *)((const char *)self->copy.at + position * self->row_bytes);
}

/* As a phase's count. */
size_t sf_slices_of_snapshot(void *operation);

/* As a phase, once the rows have been written: lets go of the copy or the table. */
sf_result sf_snapshot_release(void *operation, size_t lane, size_t item, sf_error *error);
