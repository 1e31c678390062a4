/* Some of a pass's records, by split: all, or one for each user or group. */
#pragma once

#include "feature/split.h"
#include "memory/region.h"

/* `count` records from `first` on, unless they are listed. */
typedef struct {
    const uint32_t *list;
    uint64_t first, count;
    uint64_t marked; /* for down-sampling */
} sf_members;

static inline uint64_t sf_member(const sf_members *members, uint64_t nth)
{
    return members->list ? members->list[nth] : members->first + nth;
}

/* A set for each split, and after those one for a reader that names none. All zeros is empty. */
typedef struct {
    sf_members of[SF_MAX_SPLITS + 1];
    sf_region lists[SF_MAX_SPLITS + 1];
} sf_member_sets;

enum {
    SF_IN_NO_SET = 0x7D, /* in place of a label */
    SF_IN_WHOLE = 0x80,  /* beside one */
};

static inline size_t sf_set_of(const sf_splits *splits, uint8_t split)
{
    return sf_min(split, splits->count);
}

/* Finds one set, from a byte for each record. Other threads may find others. */
sf_result sf_member_sets_find(sf_member_sets *sets, const sf_splits *splits, size_t set,
                              const uint8_t *labels, uint64_t records, sf_pool *pool,
                              sf_error *error);

uint64_t sf_member_sets_bytes(const sf_member_sets *sets);
void sf_member_sets_free(sf_member_sets *sets);
