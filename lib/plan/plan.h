/* A plan divides an epoch's order into steps, and the plan cursor follows it. A step is the next
 * batch_size x world positions, split into one contiguous range for each rank; every rank takes the
 * same number of steps. */
#pragma once

#include "plan/cursor.h"

#define SF_MAX_BATCH_SIZE (1 << 24)
#define SF_MAX_WORLD (1 << 20)

typedef enum {
    SF_SPREAD, /* every record once; the last steps are evened out so that none is empty */
    SF_DROP,   /* only full steps */
    SF_PAD,    /* full steps, filled up from the start of the order */
} sf_tail;

/* Indexed by sf_tail, and ended by NULL. */
extern const char *const sf_tail_names[];

typedef struct {
    uint64_t start, stop; /* of the records */
    bool shuffle;
    uint64_t seed;
    uint32_t batch_size, rank, world;
    sf_tail tail;
    bool selects_whole_steps; /* of all ranks, for a selector to deal out */

    /* A plan that is synced between hosts counts its steps and positions as if it had
     * `sync_records` records: as many as the largest host or, for SF_DROP, the smallest. So all
     * hosts have the same steps and states. SF_SPREAD shrinks every batch in proportion. */
    bool is_synced;
    uint64_t sync_records;
} sf_plan;

/* The cursor starts at position 0 of epoch 0. `blocks` is NULL if the positions are not records,
 * and a selector will turn them into records. */
sf_result sf_plan_cursor(const sf_plan *plan, const sf_blocks *blocks, sf_cursor **cursor,
                         sf_error *error);

/* ---- For other cursors that follow a plan ---- */

sf_result sf_plan_check(const sf_plan *plan, uint64_t records, sf_error *error);

static inline uint64_t sf_plan_full_step(const sf_plan *plan)
{
    return (uint64_t)plan->batch_size * plan->world;
}

/* The number of steps needed for `left` positions. */
uint64_t sf_plan_steps(const sf_plan *plan, uint64_t left);

typedef struct {
    uint64_t size;        /* the positions that all ranks take, less the padding */
    uint64_t skipped;     /* the positions of the ranks before this one */
    uint32_t count, real; /* this rank's rows, and how many of them are not padding */
} sf_step;

/* The next step, with `left` positions to go. The result is the same for every `left` of at least a
 * full step plus one position for each rank, so a stream need not know its length. */
sf_step sf_plan_step(const sf_plan *plan, uint64_t left, uint64_t steps_left);

/* A rank's part of a step of `size` positions, when `left` records remain. */
sf_step sf_plan_part(const sf_plan *plan, uint32_t rank, uint64_t size, uint64_t left);
