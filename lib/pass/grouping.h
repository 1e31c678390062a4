/* The step that finds the records with equal keys, in linear time and on all workers. */
#pragma once

#include "pass/step.h"

typedef struct {
    sf_pass_step step;
    sf_group_key key;

    sf_pass_data *data;
    sf_groups groups;
    sf_arena_list scratch;
    struct sf_hashed_record *in_order, *by_bucket;
    uint32_t bucket_count, *bucket_starts;
    uint32_t *leaders; /* by record: the first record with the same key */
} sf_grouping;

/* A step that sets the data's groups. It does nothing with SF_BY_NOTHING or with no records. */
sf_grouping sf_grouping_by(sf_group_key key);
