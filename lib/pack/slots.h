/* The producer of a column for each slot, and of the two that span the sparse ones. */
#pragma once

#include "pack/columns.h"
#include "pack/field_copy.h"

typedef struct {
    char *const *names; /* in the order wanted; none means all that are used */
    size_t name_count;
    bool int32_ids;
} sf_slot_choice;

/* `layout` is that of all blocks that the reader will see, or NULL if they are yet to come. */
sf_result sf_columns_add_slots(sf_columns *columns, const sf_schema *schema, const sf_block *layout,
                               const sf_slot_choice *choice, sf_error *error);

/* How many fields, from the first, must be walked to reach all that are wanted. */
uint32_t sf_slots_copy_count(const sf_column_writer *slots);

/* Writes that many moves for a job that has been bounded. */
void sf_slots_copies(const sf_column_writer *slots, const sf_pack_task *task,
                     sf_field_copy *copies);

/* Where the producer's part of the entry starts. */
uint64_t sf_slots_start(const sf_column_writer *slots, const sf_pack_task *task);
