#include "disk/cursor.h"

#include <stdlib.h>

#include "base/socket.h"
#include "base/timer.h"

typedef struct {
    sf_cursor cursor;
    sf_cursor *steps;  /* over positions */
    sf_selection step; /* that has been taken from it, while its windows are pending */
    bool has_step;
    sf_slice_order order;
    uint64_t records;
    sf_window_reader *reader;
    bool is_numbered;
} disk_cursor;

/* One batch's windows. */
typedef struct {
    sf_blocks joined; /* if there are several */
    size_t count;
    sf_window *windows[];
} pin;

static disk_cursor *self_of(const sf_cursor *cursor)
{
    return SF_CONTAINER_OF(cursor, disk_cursor, cursor);
}

static void release(const sf_selection *selection)
{
    pin *pinned = selection->pin;
    sf_windows_unpin(pinned->windows, pinned->count);
    sf_blocks_free(&pinned->joined);
    free(pinned);
}

/* Positions past the end, which only padding has, wrap around. */
static sf_window_request windows_of(const disk_cursor *self, uint64_t epoch, uint64_t first,
                                    uint32_t count)
{
    uint64_t windows = sf_slice_order_windows(&self->order), last = first + sf_max(count, 1) - 1;
    uint64_t first_window = sf_slice_order_find(&self->order, first);
    uint64_t last_window = sf_slice_order_find(&self->order, last % self->records);
    uint64_t spanned = last / self->records * windows + last_window - first_window + 1;
    uint64_t behind =
        last % self->records - sf_min(last % self->records, self->order.slicing.window / 4);
    return (sf_window_request){.epoch = epoch,
                               .first = first_window,
                               .count = sf_min(spanned, windows),
                               .is_well_inside =
                                   sf_slice_order_find(&self->order, behind) == last_window};
}

static sf_result join_blocks(pin *pinned, sf_error *error)
{
    SF_VEC(const sf_block *) blocks = {0};
    bool is_listed = true;
    for (size_t i = 0; i < pinned->count; i++) {
        const sf_blocks *own = &sf_window_contents(pinned->windows[i])->blocks;
        for (size_t nth = 0; is_listed && nth < own->count; nth++)
            is_listed = sf_vec_push(&blocks, own->index.refs[nth].block);
    }
    sf_result result = is_listed ? sf_blocks_init(&pinned->joined, blocks.at, blocks.count, error)
                                 : sf_fail_memory(error);
    free(blocks.at);
    return result;
}

/* `place` is the first row's among the positions of the first window. */
static void list_rows(const pin *pinned, uint64_t place, uint32_t count, uint64_t *rows)
{
    uint64_t base = 0;
    for (size_t i = 0, row = 0; row < count; place = 0) {
        const sf_order *order = &sf_window_contents(pinned->windows[i])->plan.order;
        for (; row < count && place < order->size; place++)
            rows[row++] = base + sf_order_record(order, place);
        i = i + 1 < pinned->count ? i + 1 : 0;
        base = i ? base + order->size : 0;
    }
}

/* Within one window, the rows are a range of its order, which the lane that packs them follows. */
static sf_result choose_rows(pin *pinned, uint64_t first, sf_selection *selection, sf_bytes *buffer,
                             sf_error *error)
{
    const sf_window_read *window = sf_window_contents(pinned->windows[0]);
    selection->blocks = &window->blocks;
    selection->order = window->plan.order;
    selection->first = first - window->plan.position;
    if (pinned->count == 1)
        return SF_OK;
    if (!sf_vec_reserve(buffer, selection->count * sizeof(uint64_t)))
        return sf_fail_memory(error);
    list_rows(pinned, selection->first, selection->count, (uint64_t *)buffer->at);
    selection->list = (const uint64_t *)buffer->at;
    selection->blocks = &pinned->joined;
    return join_blocks(pinned, error);
}

static sf_result select_run(sf_cursor *cursor, sf_cursor_state start, uint32_t count,
                            sf_selection *selection, sf_bytes *buffer, sf_error *error)
{
    disk_cursor *self = self_of(cursor);
    uint64_t first = start.position % self->records;
    sf_window_request request = windows_of(self, start.epoch, first, count);
    pin *pinned = calloc(1, sizeof *pinned + request.count * sizeof(sf_window *));
    sf_result result = pinned ? sf_window_reader_pin(self->reader, request, pinned->windows, error)
                              : sf_fail_memory(error);
    if (result != SF_OK) {
        free(pinned);
        return result;
    }
    pinned->count = request.count;
    *selection = (sf_selection){.count = count,
                                .real = count,
                                .is_numbered = self->is_numbered,
                                .pin = pinned,
                                .epoch = start.epoch};
    result = choose_rows(pinned, first, selection, buffer, error);
    if (result != SF_OK)
        release(selection);
    return result;
}

static sf_result next(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer, sf_error *error)
{
    disk_cursor *self = self_of(cursor);
    sf_result result =
        self->has_step ? SF_OK : self->steps->next(self->steps, &self->step, buffer, error);
    if (result == SF_END)
        sf_window_reader_leave(self->reader);
    SF_TRY(result);
    sf_cursor_state start = {.epoch = self->step.epoch, .position = self->step.first};
    result = select_run(cursor, start, self->step.count, selection, buffer, error);
    self->has_step = result != SF_OK;
    selection->real = self->step.real;
    selection->position = self->step.position;
    return result;
}

static sf_cursor_state save(const sf_cursor *cursor)
{
    return self_of(cursor)->steps->save(self_of(cursor)->steps);
}

static sf_result restore(sf_cursor *cursor, sf_cursor_state state, sf_error *error)
{
    disk_cursor *self = self_of(cursor);
    self->has_step = false;
    return self->steps->restore(self->steps, state, error);
}

static void free_cursor(sf_cursor *cursor)
{
    disk_cursor *self = self_of(cursor);
    if (self->reader)
        sf_window_reader_close(self->reader);
    if (self->steps)
        self->steps->free(self->steps);
    sf_close(&cursor->timer);
    free(self->order.parts);
    free(self);
}

static bool cut_order(disk_cursor *self, const sf_disk_cursor_spec *spec, const sf_plan *plan)
{
    size_t count = plan->shuffle ? spec->part_count : 0;
    uint64_t *cuts = malloc((count + 1) * sizeof *cuts);
    for (size_t i = 0; cuts && i < count; i++)
        cuts[i] = sf_disk_rows_before(&spec->rows,
                                      spec->rows.disk->files[spec->part_files[i]].first_page);
    bool is_cut =
        cuts && sf_slice_order_cut(&self->order, (sf_slice){plan->start, plan->stop}, cuts, count);
    free(cuts);
    return is_cut;
}

static sf_result open_cursor(disk_cursor *self, const sf_disk_cursor_spec *spec,
                             const sf_plan *plan, sf_error *error)
{
    sf_plan positions = *plan;
    positions.shuffle = false;
    SF_TRY(sf_plan_cursor(&positions, NULL, &self->steps, error));
    self->cursor.steps = self->steps->steps;
    if ((self->cursor.timer = sf_timer_open()) < 0)
        return sf_fail_errno(error, "cannot make a reader's timer");
    sf_window_spec windows = {spec->rows, &self->order, spec->is_numbered, spec->pool,
                              self->cursor.timer};
    if (!cut_order(self, spec, plan) ||
        !(self->reader = sf_window_reader_open(spec->cache, &windows)))
        return sf_fail_memory(error);
    return SF_OK;
}

sf_result sf_disk_cursor_new(const sf_disk_cursor_spec *spec, const sf_plan *plan,
                             sf_cursor **cursor, double *variance_ratio, sf_error *error)
{
    disk_cursor *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (disk_cursor){
        .cursor = {.next = next,
                   .save = save,
                   .restore = restore,
                   .free = free_cursor,
                   .select = select_run,
                   .release = release,
                   .may_be_pending = true,
                   .timer = -1},
        .order = {.slicing = spec->slicing, .shuffle = plan->shuffle, .seed = plan->seed},
        .records = plan->stop - plan->start,
        .is_numbered = spec->is_numbered};
    sf_result result = open_cursor(self, spec, plan, error);
    if (result != SF_OK) {
        free_cursor(&self->cursor);
        return result;
    }
    *variance_ratio =
        plan->shuffle ? sf_slice_order_variance_ratio(&self->order, sf_plan_full_step(plan)) : 0;
    *cursor = &self->cursor;
    return SF_OK;
}
