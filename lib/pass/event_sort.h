/* Finds each user's events in order of time, on all lanes. It is a radix partition by a hash of the
 * user, into partitions that fit the cache; within each, a counting sort by user, which keeps file
 * order; and then a sort of those users' events that are not in order yet. */
#pragma once

#include "feature/split.h"
#include "memory/region.h"
#include "pass/scratch.h"

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t user;
    uint64_t time;   /* see sf_operand_key; 0 if it is missing */
    uint32_t record; /* which breaks ties */
} sf_event;

typedef struct sf_event_sort sf_event_sort;

/* Set the members down to `context`, and leave the rest zero. */
struct sf_event_sort {
    const sf_pass_data *data;
    sf_step_scratch *scratch;
    uint32_t by;      /* a slot's place. A record that has no value there is no event. */
    sf_operand order; /* its slot may be SF_NO_SLOT */

    /* Called once for each user, on any lane. `first` is the place of the user's first event among
     * all, which does not depend on the count of lanes. */
    void (*visit)(void *context, const sf_event *events, size_t count, uint64_t first);
    void *context;

    size_t stripes, partitions;
    sf_region places; /* uint32 by partition and stripe: counts, and then starts, and then ends */
    sf_region events;
};

/* Their context is the sort. Free it once they have ended, in whatever way. */
extern const sf_phase sf_event_sort_phases[];
void sf_event_sort_free(sf_event_sort *sort);
