/* One batch on its way from a selection to an entry. A job is reused, so once its arrays have
 * grown nothing is allocated. All zeros is an empty one whose memory no one pays for. */
#pragma once

#include "base/id_map.h"
#include "block/record.h"
#include "plan/cursor.h"

/* What a drawer keeps in a job, from batch to batch. */
typedef struct sf_selector_state {
    void (*free)(struct sf_selector_state *selector_state);
} sf_selector_state;

typedef struct sf_pack_task {
    sf_growth_hook *growth_hook; /* for all of its arrays, and a drawer's too */
    sf_selection selection;
    sf_bytes cursor_room;
    SF_VEC(sf_column) table; /* the daemon's own copy */
    uint64_t bytes;          /* of all columns */
    char *data;              /* where they go: on the host or the device */

    SF_VEC(const char *) records; /* empty until located */
    sf_bytes converted;
    SF_VEC(sf_span) spans;
    sf_bytes scratch; /* a producer's, within one call */

    /* For a producer that must do its work to know its size: from `bound` until `fill`. */
    struct sf_pack_task *inner;
    sf_bytes kept;
    sf_id_map distinct;

    sf_selector_state *selector_state; /* or NULL */
} sf_pack_task;

void sf_pack_task_init(sf_pack_task *task, sf_growth_hook *growth_hook);

/* Fills `records` unless that is done. They all have the layout of the selection's blocks, since
 * the few that do not are converted, and SF_BLOCK_SLACK bytes after each may be read. */
sf_result sf_pack_task_locate(sf_pack_task *task, sf_error *error);

/* `bytes` of `scratch`, or NULL. */
void *sf_pack_task_scratch(sf_pack_task *task, size_t bytes);

/* Takes `bytes` more of the entry, aligned to a cache line, and returns where. */
uint64_t sf_pack_task_reserve(sf_pack_task *task, uint64_t bytes);

void sf_pack_task_free(sf_pack_task *task);
