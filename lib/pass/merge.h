/* The step that makes one record of each group, by Paddle's rules for merge_by_lineid. A dense slot
 * comes from the last member in which it is not all zeros, a list from the only member that has
 * values, and text and computed slots from the first member. */
#pragma once

#include "pass/step.h"

typedef struct {
    uint64_t groups, records;
} sf_dropped;

typedef struct {
    uint64_t merged;        /* groups that became a record */
    sf_dropped wrong_size;  /* not of the wanted size */
    sf_dropped conflicting; /* two members have values in one list */
} sf_merge_counts;

typedef struct {
    sf_pass_step step;
    sf_merge_counts counts;

    sf_pass_data *data;
    uint32_t groups_per_block;
    size_t block_count, lane_count;
    const sf_block **blocks; /* NULL where every group was dropped */
    struct sf_merge_lane *lanes;
} sf_merge;

/* A step that merges the groups which an earlier step found, and does nothing without any. */
sf_merge sf_merge_step(void);
