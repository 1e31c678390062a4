/* Batches of whole requests; see pass/group_step.h. */
#pragma once

#include "pack/columns.h"

#define SF_GROUP_COLUMN "group"                 /* each record's group, from 0 in the batch */
#define SF_GROUP_OFFSETS_COLUMN "group_offsets" /* each group's first record, and then the size */

/* The selector that turns the groups' first records into all of theirs. */
sf_result sf_columns_add_group_members(sf_columns *columns, const uint32_t *next, sf_error *error);

/* The writer of those two columns. */
sf_result sf_columns_add_group_index(sf_columns *columns, sf_error *error);
