/* The step that labels a pass's records with their splits, lists each split's members, and marks
 * the records that may be down-sampled. The records stay in file order. */
#pragma once

#include "pass/event_sort.h"

/* Of a split, or of the whole pass: `count` records from `first` on, unless they are listed. */
typedef struct {
    const uint32_t *list;
    uint64_t first, count;
    uint64_t marked; /* for down-sampling */
} sf_members;

static inline uint64_t sf_member(const sf_members *members, uint64_t nth)
{
    return members->list ? members->list[nth] : members->first + nth;
}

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
    sf_members all, members[SF_MAX_SPLITS];
    sf_region lists[SF_MAX_SPLITS];

    sf_pass_data *data;
    sf_step_scratch scratch;
    size_t split;
    sf_event_sort sort;
} sf_split_step;

/* Borrows both. */
sf_split_step sf_split_step_of(const sf_splits *splits, const sf_downsampling *downsampling);
void sf_split_step_free(sf_split_step *step);

uint64_t sf_split_step_bytes(const sf_split_step *step);
