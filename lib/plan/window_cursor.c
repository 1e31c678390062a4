#include "plan/window_cursor.h"

#include <inttypes.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAX_POSITION (1ULL << 62) /* so that no sum wraps */

typedef struct {
    sf_cursor cursor;
    sf_plan plan;
    uint64_t window;
    sf_block_store *store;
    sf_cursor_state state;
    uint64_t scan_group;
} window_cursor;

/* The order of the window that holds `position`. `known` positions exist: at least to the window's
 * end, unless the store ends first. */
static sf_order order_around(const window_cursor *self, uint64_t position, uint64_t known)
{
    if (!self->plan.shuffle)
        return sf_order_make(0, known, false, 0, 0);
    uint64_t number = position / self->window, start = number * self->window;
    return sf_order_make(start, sf_min(self->window, known - start), true,
                         XXH64(&number, sizeof number, self->plan.seed), self->state.epoch);
}

static void list_rows(const window_cursor *self, sf_step step, uint64_t known, uint64_t shift,
                      uint64_t *rows)
{
    sf_order order = {0};
    uint64_t offset = step.skipped % step.size;
    for (uint32_t row = 0; row < step.count; row++) {
        uint64_t position = self->state.position + offset;
        if (position - order.base >= order.size)
            order = order_around(self, position, known);
        rows[row] = sf_order_record(&order, position - order.base) + shift;
        offset = offset + 1 < step.size ? offset + 1 : 0;
    }
}

static sf_result take_step(window_cursor *self, const sf_block_view *view, uint64_t known,
                           sf_selection *selection, sf_bytes *room, sf_error *error)
{
    uint64_t left = known - self->state.position, steps_left = sf_plan_steps(&self->plan, left);
    if (steps_left == 0)
        return SF_END;
    sf_step step = sf_plan_step(&self->plan, left, steps_left);
    if (!sf_vec_reserve(room, (step.count + 1) * sizeof(uint64_t)))
        return sf_fail_memory(error);
    list_rows(self, step, known, self->plan.start - view->first, (uint64_t *)room->at);
    *selection = (sf_selection){.blocks = &view->blocks,
                                .count = step.count,
                                .real = step.real,
                                .list = (uint64_t *)room->at,
                                .base = view->first};
    self->state.position += step.size;
    uint64_t last = self->state.position - 1, window = self->plan.shuffle ? self->window : 1;
    if (self->store->ops->bookmark)
        self->state.bookmark =
            self->store->ops->bookmark(self->store, self->plan.start + last / window * window);
    return SF_OK;
}

/* A step is known to be full once there is a record for each rank after it. */
static sf_result next(sf_cursor *cursor, sf_selection *selection, sf_bytes *room, sf_error *error)
{
    window_cursor *self = SF_CONTAINER_OF(cursor, window_cursor, cursor);
    const sf_plan *plan = &self->plan;
    uint64_t position = self->state.position, window = plan->shuffle ? self->window : 1;
    uint64_t after = position + sf_plan_full_step(plan);
    uint64_t wanted = sf_max(sf_ceil_div(after, window) * window,
                             after + (plan->tail == SF_SPREAD ? plan->world : 0));
    uint64_t asked = sf_min(plan->start + wanted, plan->stop);
    sf_pin_request request = {.first = plan->start + position / window * window,
                              .stop = asked,
                              .scan_group = self->scan_group,
                              .awaited = cursor->awaited,
                              .bookmark = self->state.bookmark,
                              .shuffle = plan->shuffle,
                              .seed = plan->seed,
                              .epoch = self->state.epoch};
    sf_block_view *view;
    SF_TRY(self->store->ops->pin(self->store, &request, &view, error));

    uint64_t stop = request.stop;
    uint64_t least = plan->stop == SF_UNKNOWN ? plan->start + sf_max(position, 1) : plan->stop;
    sf_result result = SF_END;
    if (stop < asked && stop < least)
        result = sf_fail(error, SF_INVALID,
                         "the stream has %" PRIu64 " records, and this reader needs %" PRIu64, stop,
                         least);
    else if (view)
        result = take_step(self, view, stop - plan->start, selection, room, error);
    if (view && result != SF_OK)
        self->store->ops->release(view);
    return result;
}

static void release(const sf_selection *selection)
{
    sf_block_view *view = SF_CONTAINER_OF(selection->blocks, sf_block_view, blocks);
    view->store->ops->release(view);
}

static sf_cursor_state save(const sf_cursor *cursor)
{
    return SF_CONTAINER_OF(cursor, const window_cursor, cursor)->state;
}

static sf_result restore(sf_cursor *cursor, sf_cursor_state state, sf_error *error)
{
    window_cursor *self = SF_CONTAINER_OF(cursor, window_cursor, cursor);
    const sf_plan *plan = &self->plan;
    if (state.position > sf_min(plan->stop - plan->start, MAX_POSITION) ||
        plan->start > MAX_POSITION)
        return sf_fail(error, SF_INVALID, "position %" PRIu64 " is past the epoch's end",
                       state.position);
    /* Ranks that agree on all of these take the same steps, and are probably one job's. */
    uint64_t terms[] = {state.epoch, plan->start,      plan->stop, plan->shuffle,
                        plan->seed,  plan->batch_size, plan->world};
    self->scan_group = XXH64(terms, sizeof terms, 0);
    self->state = state;
    return SF_OK;
}

static void free_cursor(sf_cursor *cursor)
{
    window_cursor *self = SF_CONTAINER_OF(cursor, window_cursor, cursor);
    self->store->ops->free(self->store);
    free(self);
}

sf_result sf_window_cursor_new(const sf_plan *plan, uint64_t window, sf_block_store *store,
                               sf_cursor **cursor, sf_error *error)
{
    window_cursor *self = malloc(sizeof *self);
    if (!self) {
        store->ops->free(store);
        return sf_fail_memory(error);
    }
    *self = (window_cursor){.cursor = {.next = next,
                                       .save = save,
                                       .restore = restore,
                                       .free = free_cursor,
                                       .steps = SF_UNKNOWN,
                                       .release = release,
                                       .may_be_pending = store->timer >= 0,
                                       .timer = store->timer},
                            .plan = *plan,
                            .window = window,
                            .store = store};
    sf_result result = sf_plan_check(plan, SF_UNKNOWN, error);
    if (result == SF_OK)
        result = restore(&self->cursor, (sf_cursor_state){0}, error);
    if (result == SF_OK)
        *cursor = &self->cursor;
    else
        free_cursor(&self->cursor);
    return result;
}
