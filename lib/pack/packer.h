/* A packer fills ring entries: on the CPU, or on a GPU's streams. Several lanes pack for one reader
 * at once; one thread at a time uses a lane. */
#pragma once

#include "buffer/device.h"
#include "pack/columns.h"
#include "runtime/workers.h"

#define SF_MAX_PACK_TASKS 4

typedef struct sf_packer sf_packer;
struct sf_packer {
    /* Fills the `data` of tasks that have been measured. `*lane` is the packer's state for the
     * calling lane, NULL at first. SF_PENDING means that the work is under way: `done` will be
     * submitted, and `finish` then gives the result. Any other result is final. */
    sf_result (*pack)(sf_packer *packer, void **lane, const sf_columns *columns,
                      sf_pack_task *tasks, uint32_t count, sf_task *done, sf_error *error);
    sf_result (*finish)(sf_packer *packer, void *lane, sf_error *error);
    void (*free_lane)(sf_packer *packer, void *lane);
    void (*free)(sf_packer *packer);

    const char *name;
    sf_error warning;          /* why it is not the packer that was preferred, if that is a fault */
    const sf_columns *columns; /* to pack in place of the reader's; or NULL */
    const sf_device *device;   /* where the entries are; NULL for the host */
    uint32_t max_tasks;        /* the most tasks that one call takes */
    uint32_t spare_lanes;      /* beyond one for each thread, to cover the time on a stream */
};

/* NULL if memory ran out. */
sf_packer *sf_cpu_packer(void);

/* Its `pack`. */
sf_result sf_pack_on_cpu(sf_packer *packer, void **lane, const sf_columns *columns,
                         sf_pack_task *tasks, uint32_t count, sf_task *done, sf_error *error);
