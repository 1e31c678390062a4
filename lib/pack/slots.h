/* The writer of a column for each slot, and of the two columns that span the sparse slots. It is
 * the writer that can run on a device. */
#pragma once

#include "pack/columns.h"

typedef struct {
    char *const *names; /* in the order wanted; none means all that are used */
    size_t name_count;
    bool int32_ids;
    bool omits_lengths, omits_offsets; /* of lists of numbers; text has both */

    /* A batch may have nested ones (pack/nested.h), each of which takes the names that are one of
     * some `parts`, or start with one and a dot. The outer batch takes the others. */
    const char *const *parts;
    size_t part_count;
    bool is_only_parts;
} sf_slot_choice;

/* Whether that name is this batch's to serve, if it is chosen. */
bool sf_slot_choice_covers(const sf_slot_choice *choice, const char *name);

/* Whether the slot of that name is chosen; and whether any is whose name starts with "NAME.". */
bool sf_slot_choice_has(const sf_slot_choice *choice, const char *name);
bool sf_slot_choice_has_below(const sf_slot_choice *choice, const char *name);

/* `layout` is that of all blocks that the reader will see, or NULL if they are yet to come. */
sf_result sf_columns_add_slots(sf_columns *columns, const sf_schema *schema, const sf_block *layout,
                               const sf_slot_choice *choice, sf_error *error);
