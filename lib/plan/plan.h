/* The cursor over a pass. Each step is the next batch_size x world positions of the epoch's
 * order, cut into one run for each rank; every rank takes the same number of steps. */
#pragma once

#include "plan/cursor.h"

#define SF_MAX_BATCH_SIZE (1 << 24)
#define SF_MAX_WORLD (1 << 20)

typedef enum {
    SF_SPREAD, /* every record once; the last steps are evened out so that none is empty */
    SF_DROP,   /* only full steps */
    SF_PAD,    /* full steps, filled up from the start of the order */
} sf_tail;

/* By sf_tail, and NULL. */
extern const char *const sf_tail_names[];

typedef struct {
    uint64_t start, stop; /* of the records */
    bool shuffle;
    uint64_t seed;
    uint32_t batch_size, rank, world;
    sf_tail tail;

    /* If paced, it takes the steps of this many records, and its positions count those: the largest
     * host's, or for SF_DROP the smallest's. So all hosts have the same steps and the same states.
     * SF_SPREAD makes every batch smaller in proportion. */
    bool is_synced;
    uint64_t sync_records;
} sf_plan;

/* The cursor starts at position 0 of epoch 0. `blocks` is NULL if the positions are not records,
 * and a selector will turn them into records. */
sf_result sf_plan_cursor(const sf_plan *plan, const sf_blocks *blocks, sf_cursor **cursor,
                         sf_error *error);

/* ---- For other cursors that keep to a plan ---- */

sf_result sf_plan_check(const sf_plan *plan, uint64_t records, sf_error *error);

static inline uint64_t sf_plan_full_step(const sf_plan *plan)
{
    return (uint64_t)plan->batch_size * plan->world;
}

/* How many steps take `left` positions. */
uint64_t sf_plan_steps(const sf_plan *plan, uint64_t left);

typedef struct {
    uint64_t size;    /* the positions that all ranks take, less the padding */
    uint64_t skipped; /* those of the ranks before this one */
    uint32_t count, real;
} sf_step;

/* Any `left` of at least a full step and one for each rank gives the same. */
sf_step sf_plan_step(const sf_plan *plan, uint64_t left, uint64_t steps_left);
