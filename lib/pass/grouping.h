/* Finds the records of a pass that have equal keys, in linear time and on all workers. */
#pragma once

#include "block/blocks.h"
#include "memory/pool.h"
#include "runtime/phases.h"

/* Groups are in the order of their first members, and members in file order. */
typedef struct {
    uint32_t count;
    uint32_t *starts;  /* group g is members[starts[g]] to members[starts[g + 1] - 1] */
    uint32_t *members; /* records */
} sf_groups;

typedef enum {
    SF_BY_NOTHING,
    SF_BY_TEXT, /* by a 96-bit hash, which a billion keys share with odds below one in 10^11 */
    SF_BY_ID,
    SF_BY_LINE,  /* the field is each record's place in its line */
    SF_BY_INDEX, /* each record alone */
} sf_group_key_kind;

typedef struct {
    sf_group_key_kind kind;
    uint32_t field;
} sf_group_key;

/* The context of sf_grouping_phases. Set the first four, and free `scratch` afterwards. */
typedef struct {
    const sf_blocks *blocks;
    sf_group_key key;
    sf_arena_list scratch;
    sf_arena_list *lasting; /* for the result: one of the blocks', so that it goes with them */
    sf_groups groups;

    struct sf_hashed_record *in_order, *by_bucket;
    uint32_t bucket_count, *bucket_starts;
    uint32_t *leaders; /* by record: the first with its key */
} sf_grouping;

extern const sf_phase sf_grouping_phases[];
