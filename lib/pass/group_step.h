/* The step that links the records of each request: those with one key, and in one split. A record
 * that has no key is a group by itself. */
#pragma once

#include "pass/event_sort.h"
#include "pass/members.h"

typedef struct {
    sf_pass_step step;
    uint32_t by;
    const sf_splits *splits;
    const sf_region *labels; /* as in sf_history */

    /* The results. */
    sf_region next;        /* uint32 by record: the next of its group in file order, or 0 */
    sf_member_sets firsts; /* each group's first record */

    sf_pass_data *data;
    sf_step_scratch scratch;
    sf_event_sort sort;
    sf_region flags;
} sf_group_step;

sf_group_step sf_group_step_of(uint32_t by, const sf_splits *splits, const sf_region *labels);
void sf_group_step_free(sf_group_step *step);
uint64_t sf_group_step_bytes(const sf_group_step *step);
