/* Makes one record of each group, by Paddle's rules for merge_by_lineid. A dense slot comes from
 * the last member in which it is not all zeros, a list from the only member that has values, and
 * text and computed slots from the first member. */
#pragma once

#include "pass/grouping.h"
#include "transform/paddle_rules.h"

typedef struct {
    uint64_t groups, records;
} sf_dropped;

typedef struct {
    uint64_t merged;        /* groups that became a record */
    sf_dropped wrong_size;  /* not of the wanted size */
    sf_dropped conflicting; /* two members have values in one list */
} sf_merge_counts;

/* The context of sf_merge_phases. Set the first seven. */
typedef struct {
    const sf_schema *schema;
    sf_dialect dialect;
    uint64_t size; /* 0 for any */
    const sf_grouping *source;
    sf_arena_list *arena_lists; /* by lane, for the new blocks */
    size_t lane_count;
    bool may_be_empty;

    sf_merge_counts counts;
    sf_blocks blocks; /* the caller's to free */

    uint32_t run_groups; /* in one block */
    size_t run_count;
    const sf_block **made;
    struct sf_merge_lane *lanes;
} sf_merge;

extern const sf_phase sf_merge_phases[];

/* How many of those lanes the pool has room for. */
size_t sf_merge_lanes(sf_pool *pool, size_t lanes);

/* After the phases, however they ended. */
void sf_merge_finish(sf_merge *merge);
