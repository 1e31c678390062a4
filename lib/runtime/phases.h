/* Fork-join parallelism: a list of phases, each a parallel for loop over its items, with a barrier
 * after each. No thread blocks: the last lane to finish a phase starts the next. */
#pragma once

#include <stdatomic.h>

#include "runtime/workers.h"

typedef struct {
    size_t (*count)(void *context); /* of its items; NULL for one */
    sf_result (*work)(void *context, size_t lane, size_t item, sf_error *error);
    bool in_order; /* its items run one after another */
} sf_phase;

/* All zeros is idle. `ended` may start it again. */
typedef struct sf_phases {
    const sf_phase *phase; /* the list ends with no `work` */
    void *context;
    sf_workers *workers;
    void (*ended)(struct sf_phases *phases); /* on a worker */
    sf_error outcome;                        /* the first failure */
    bool urgent;                             /* set it before the start if a trainer waits */

    size_t items;
    atomic_size_t next_item, running;
    atomic_bool failed, cancelled;
    size_t lane_count;
    struct sf_phase_lane *lanes;
} sf_phases;

/* Calls `ended` even on a failure to start. Items of one lane never run at the same time. */
void sf_phases_start(sf_phases *phases, sf_workers *workers, size_t lanes, const sf_phase *list,
                     void *context, void (*ended)(sf_phases *));

/* From any thread. Later starts are cancelled too. */
void sf_phases_cancel(sf_phases *phases);

/* Items first to stop - 1 of a longer list, which one item of a phase takes. */
typedef struct {
    uint64_t first, stop;
} sf_slice;

static inline sf_slice sf_slice_of(size_t item, uint64_t size, uint64_t total)
{
    return (sf_slice){item * size, sf_min((item + 1) * size, total)};
}
