/* A pack task is one batch on its way from a selection to a ring entry. Tasks are reused, so once
 * their arrays have grown nothing is allocated. All zeros is an empty task whose memory is charged
 * to no pool. One thread at a time uses a task. */
#pragma once

#include <sys/queue.h>

#include "block/arrays.h"
#include "plan/cursor.h"

typedef struct {
    uint64_t at, bytes;
} sf_byte_range;

typedef struct {
    sf_growth_hook *growth_hook; /* for all of the task's arrays, and those in its states */
    sf_selection selection;
    sf_bytes cursor_buffer; /* the buffer for the selection's lists */

    /* Set by sf_columns_measure. */
    SF_VEC(sf_column) table; /* the daemon's own copy: a client can write to the entry's */
    uint64_t bytes;          /* of all columns */
    uint64_t host_bytes;     /* the first of those bytes, which are not the device writer's */
    bool size_varies;        /* set by a selector whose output varies in size for equal input */

    char *data;                        /* where the columns go: on the host or the device */
    SF_VEC(sf_byte_range) host_ranges; /* of a device's `data`: what is copied from the host */

    SF_VEC(const char *) records; /* by row; empty until located */
    bool is_rewritten;            /* a selector has pointed `records` at records of its own */
    sf_bytes converted;           /* records whose blocks have another layout */
    sf_arrays gathered;           /* that selectors fill; see pack/columns.h */
    sf_bytes scratch;
    SLIST_HEAD(, sf_pack_state) states;
} sf_pack_task;

void sf_pack_task_init(sf_pack_task *task, sf_growth_hook *growth_hook);
void sf_pack_task_free(sf_pack_task *task);

/* Replaces the selection, and forgets the records that were located for the old one. */
void sf_pack_task_select(sf_pack_task *task, sf_selection selection);

/* Fills `records` unless that is done. They all have the layout of the selection's blocks, since
 * the few that do not are converted, and SF_BLOCK_SLACK bytes after each may be read. */
sf_result sf_pack_task_locate(sf_pack_task *task, sf_error *error);

/* Memory that a selector or a writer may use until its call returns. NULL if memory ran out. */
void *sf_pack_task_scratch(sf_pack_task *task, size_t bytes);

/* Reserves `bytes` more of the entry, aligned to a cache line, and returns their offset. */
uint64_t sf_pack_task_reserve(sf_pack_task *task, uint64_t bytes);

/* False if memory ran out. A range that starts shortly after the last one extends that. */
bool sf_pack_task_add_host_range(sf_pack_task *task, uint64_t at, uint64_t bytes);

/* ---- What a selector or a writer keeps in a task, from call to call and batch to batch ---- */

/* The state that was added under the key `owner`, or NULL. */
void *sf_pack_task_state(const sf_pack_task *task, const void *owner);

/* Adds a zeroed state, which the task owns: sf_pack_task_free has `release` free what the state
 * points to. NULL if memory ran out. */
void *sf_pack_task_add_state(sf_pack_task *task, const void *owner, size_t bytes,
                             void (*release)(void *state));
