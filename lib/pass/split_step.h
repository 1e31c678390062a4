/* The step that labels a pass's records with their splits, lists each split's members, and marks
 * the records that may be down-sampled. The records stay in file order. */
#pragma once

#include "pass/event_sort.h"
#include "pass/members.h"

typedef struct {
    bool is_on;
    sf_conditions where;
    uint8_t split; /* the only one that it applies to, or SF_NO_SPLIT */
    double rate;
    uint64_t seed;
    bool each_epoch;
    const char *column;
} sf_downsampling;

typedef struct {
    sf_pass_step step;
    const sf_splits *splits;
    const sf_downsampling *downsampling;

    /* The results. */
    sf_region labels; /* a byte for each record */
    sf_region marks;  /* likewise, if there is down-sampling */
    sf_member_sets members;

    sf_pass_data *data;
    sf_step_scratch scratch;
    size_t split;
    sf_event_sort sort;
} sf_split_step;

/* Borrows both. */
sf_split_step sf_split_step_of(const sf_splits *splits, const sf_downsampling *downsampling);
void sf_split_step_free(sf_split_step *step);

uint64_t sf_split_step_bytes(const sf_split_step *step);
