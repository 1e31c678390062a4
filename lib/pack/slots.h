/* The writer of a column for each slot, and of the two columns that span the sparse slots. It is
 * the writer that can run on a device. */
#pragma once

#include "pack/columns.h"

typedef struct {
    char *const *names; /* in the order wanted; none means all that are used */
    size_t name_count;
    bool int32_ids;
} sf_slot_choice;

/* `layout` is that of all blocks that the reader will see, or NULL if they are yet to come. */
sf_result sf_columns_add_slots(sf_columns *columns, const sf_schema *schema, const sf_block *layout,
                               const sf_slot_choice *choice, sf_error *error);

/* SHIM, to the end of the file: for daemon/reader/setup.c. */
#include "pack/index_column.h"
#include "pack/page_view_columns.h"
#include "pack/slot_shuffle.h"
#define sf_columns_add_page_views(columns, schema, error)                                          \
    sf_columns_add_page_view_offsets(columns, sf_schema_find(schema, SF_CMATCH), error)
#define sf_slot_shuffle_cursor(blocks, schema, names, count, candidates, seed, cursor, error)      \
    sf_columns_add_slot_shuffle(&self->columns, blocks, schema, names, count, candidates, seed,    \
                                error)
