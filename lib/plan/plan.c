#include "plan/plan.h"

#include <inttypes.h>
#include <stdlib.h>

const char *const sf_tail_names[] = {"spread", "drop", "pad", NULL};

typedef struct {
    sf_cursor cursor;
    sf_plan plan;
    const sf_blocks *blocks;
    sf_order order;
    sf_cursor_state state;
    uint64_t steps_left;
} plan_cursor;

/* A step is full as long as that leaves a record for each rank in each later step; after that,
 * the rest is divided evenly. The size depends only on what is left, so a resumed reader takes the
 * same steps as one that never stopped. */
static uint64_t spread_step(const sf_plan *plan, uint64_t left, uint64_t steps_left)
{
    uint64_t full = sf_plan_full_step(plan);
    if (left >= full && (left - full) / plan->world >= steps_left - 1)
        return full;
    return sf_max(sf_min(plan->world, left), sf_ceil_div(left, steps_left));
}

uint64_t sf_plan_steps(const sf_plan *plan, uint64_t left)
{
    uint64_t full = sf_plan_full_step(plan);
    return plan->tail == SF_DROP ? left / full : sf_ceil_div(left, full);
}

static sf_step rank_part(const sf_plan *plan, uint64_t size, uint64_t left)
{
    uint32_t real = (uint32_t)sf_min(size, left);
    return plan->selects_whole_steps
               ? (sf_step){.size = real, .count = (uint32_t)size, .real = real}
               : sf_plan_part(plan, plan->rank, size, left);
}

sf_step sf_plan_part(const sf_plan *plan, uint32_t rank, uint64_t size, uint64_t left)
{
    uint64_t each = size / plan->world, extra = size % plan->world;
    uint64_t skipped = rank * each + sf_min(rank, extra);
    uint64_t count = each + (rank < extra);
    uint64_t real = sf_min(count, left - sf_min(skipped, left));
    return (sf_step){.size = sf_min(size, left),
                     .skipped = skipped,
                     .count = (uint32_t)count,
                     .real = (uint32_t)real};
}

sf_step sf_plan_step(const sf_plan *plan, uint64_t left, uint64_t steps_left)
{
    uint64_t size =
        plan->tail == SF_SPREAD ? spread_step(plan, left, steps_left) : sf_plan_full_step(plan);
    return rank_part(plan, size, left);
}

static uint64_t positions_of(const sf_plan *plan)
{
    return plan->is_synced ? plan->sync_records : plan->stop - plan->start;
}

/* Maps a synced plan's position, which all hosts have in common, to one in this host's order. */
static uint64_t own_position(const sf_plan *plan, uint64_t position)
{
    uint64_t own = plan->stop - plan->start;
    return plan->tail == SF_SPREAD ? (uint64_t)((__uint128_t)position * own / plan->sync_records)
                                   : position;
}

static sf_result next(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer, sf_error *error)
{
    plan_cursor *self = SF_CONTAINER_OF(cursor, plan_cursor, cursor);
    const sf_plan *plan = &self->plan;
    if (self->steps_left == 0)
        return SF_END;
    uint64_t position = self->state.position, first = position, records = self->order.size;
    sf_step step = sf_plan_step(plan, positions_of(plan) - first, self->steps_left);
    self->steps_left--;
    self->state.position += step.size;
    if (plan->is_synced) {
        first = own_position(plan, first);
        uint64_t size = plan->tail == SF_SPREAD ? own_position(plan, self->state.position) - first
                                                : sf_plan_full_step(plan);
        step = rank_part(plan, records ? size : 0, records - sf_min(first, records));
    }
    *selection = (sf_selection){.blocks = self->blocks,
                                .count = step.count,
                                .real = step.real,
                                .order = self->order,
                                .first = first + step.skipped,
                                .epoch = self->state.epoch,
                                .position = position};
    return SF_OK;
}

static sf_order order_of(const sf_plan *plan, uint64_t epoch)
{
    return sf_order_make(plan->start, plan->stop - plan->start, plan->shuffle, plan->seed, epoch);
}

static sf_result select_run(sf_cursor *cursor, sf_cursor_state start, uint32_t count,
                            sf_selection *selection, sf_bytes *buffer, sf_error *error)
{
    const plan_cursor *self = SF_CONTAINER_OF(cursor, plan_cursor, cursor);
    *selection = (sf_selection){.blocks = self->blocks,
                                .count = count,
                                .real = count,
                                .order = order_of(&self->plan, start.epoch),
                                .first = start.position,
                                .epoch = start.epoch};
    return SF_OK;
}

static sf_cursor_state save(const sf_cursor *cursor)
{
    return SF_CONTAINER_OF(cursor, const plan_cursor, cursor)->state;
}

static sf_result restore(sf_cursor *cursor, sf_cursor_state state, sf_error *error)
{
    plan_cursor *self = SF_CONTAINER_OF(cursor, plan_cursor, cursor);
    const sf_plan *plan = &self->plan;
    uint64_t size = positions_of(plan);
    if (state.position > size)
        return sf_fail(error, SF_INVALID,
                       "position %" PRIu64 " is past the epoch's %" PRIu64 " records",
                       state.position, size);
    self->state = state;
    self->order = order_of(plan, state.epoch);
    self->steps_left = sf_plan_steps(plan, size - state.position);
    return SF_OK;
}

static void free_cursor(sf_cursor *cursor)
{
    free(SF_CONTAINER_OF(cursor, plan_cursor, cursor));
}

sf_result sf_plan_check(const sf_plan *plan, uint64_t records, sf_error *error)
{
    if (plan->batch_size < 1 || plan->batch_size > SF_MAX_BATCH_SIZE)
        return sf_fail(error, SF_INVALID, "batch_size must be 1 to %d", SF_MAX_BATCH_SIZE);
    if (plan->world < 1 || plan->world > SF_MAX_WORLD)
        return sf_fail(error, SF_INVALID, "world must be 1 to %d", SF_MAX_WORLD);
    if (plan->rank >= plan->world)
        return sf_fail(error, SF_INVALID, "rank %" PRIu32 " is not below world %" PRIu32,
                       plan->rank, plan->world);
    if ((plan->start >= plan->stop && !plan->is_synced) || plan->stop > records)
        return sf_fail(error, SF_INVALID,
                       "records %" PRIu64 " to %" PRIu64 " are not a part of the pass's %" PRIu64,
                       plan->start, plan->stop, records);
    return SF_OK;
}

sf_result sf_plan_cursor(const sf_plan *plan, const sf_blocks *blocks, sf_cursor **cursor,
                         sf_error *error)
{
    SF_TRY(sf_plan_check(plan, blocks ? blocks->records : plan->stop, error));
    plan_cursor *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (plan_cursor){
        .cursor = {.next = next,
                   .save = save,
                   .restore = restore,
                   .free = free_cursor,
                   .select = select_run},
        .plan = *plan,
        .blocks = blocks,
    };
    restore(&self->cursor, (sf_cursor_state){0}, error);
    self->cursor.steps = self->steps_left;
    *cursor = &self->cursor;
    return SF_OK;
}
