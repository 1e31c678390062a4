#include "pass/members.h"

/* A log in order of time mostly gives a split by time one run of records, which needs no list. */
SF_TARGET_CLONES sf_result sf_member_sets_find(sf_member_sets *sets, const sf_splits *splits,
                                               size_t set, const uint8_t *labels, uint64_t records,
                                               sf_pool *pool, sf_error *error)
{
    uint8_t mask = set < splits->count ? SF_IN_WHOLE - 1 : SF_IN_WHOLE;
    uint8_t wanted = set < splits->count ? (uint8_t)set : SF_IN_WHOLE;
    uint64_t count = 0, first = 0, stop = records;
    for (uint64_t i = 0; i < records; i++)
        count += (labels[i] & mask) == wanted;
    while (count && (labels[first] & mask) != wanted)
        first++;
    while (count && (labels[stop - 1] & mask) != wanted)
        stop--;
    sets->of[set] = (sf_members){.first = first, .count = count};
    if (!count || first + count == stop)
        return SF_OK;
    SF_TRY(sf_region_allocate(&sets->lists[set], pool, SF_PASSES, count * sizeof(uint32_t), error));
    uint32_t *list = sets->lists[set].at;
    sets->of[set].list = list;
    for (uint64_t i = first; i < stop; i++) {
        *list = (uint32_t)i;
        list += (labels[i] & mask) == wanted;
    }
    return SF_OK;
}

uint64_t sf_member_sets_bytes(const sf_member_sets *sets)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < SF_COUNT(sets->lists); i++)
        bytes += sets->lists[i].bytes;
    return bytes;
}

void sf_member_sets_free(sf_member_sets *sets)
{
    for (size_t i = 0; i < SF_COUNT(sets->lists); i++)
        sf_region_free(&sets->lists[i]);
}
