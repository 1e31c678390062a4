#include "plan/mix_cursor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/socket.h"
#include "base/timer.h"

typedef struct {
    sf_cursor cursor;
    const sf_mix_pattern *pattern;
    sf_mix_source sources[SF_MAX_MIX_SOURCES];
    uint64_t epoch_records;
    sf_cursor *steps; /* over positions */

    /* A step that has been taken from those, while a source is pending. */
    sf_selection step;
    sf_mix_runs *found;
    size_t source;  /* whose turn it is */
    uint32_t taken; /* of its rows */
} mix_cursor;

static mix_cursor *self_of(const sf_cursor *cursor)
{
    return SF_CONTAINER_OF(cursor, mix_cursor, cursor);
}

static void free_runs(sf_mix_runs *all)
{
    for (size_t i = 0; all && i < all->runs.count; i++) {
        sf_mix_run *run = &all->runs.at[i];
        if (run->cursor->release)
            run->cursor->release(&run->selection);
        free(run->buffer.at);
    }
    if (all)
        free(all->runs.at);
    free(all);
}

static void release(const sf_selection *selection)
{
    free_runs(selection->pin);
}

static sf_result add_runs(mix_cursor *self, __uint128_t start, sf_error *error)
{
    sf_mix_source source = self->sources[self->source];
    __uint128_t first = sf_mix_pattern_count(self->pattern, self->source, start);
    uint32_t count =
        (uint32_t)(sf_mix_pattern_count(self->pattern, self->source, start + self->step.count) -
                   first);
    while (self->taken < count) {
        __uint128_t draw = first + self->taken;
        sf_cursor_state at = {.epoch = (uint64_t)(draw / source.records),
                              .position = (uint64_t)(draw % source.records)};
        uint32_t rows = (uint32_t)sf_min(count - self->taken, source.records - at.position);
        sf_mix_run run = {.source = self->source, .cursor = source.cursor};
        sf_result result =
            sf_vec_reserve(&self->found->runs, 1)
                ? source.cursor->select(source.cursor, at, rows, &run.selection, &run.buffer, error)
                : sf_fail_memory(error);
        if (result != SF_OK) {
            free(run.buffer.at);
            return result;
        }
        self->found->runs.at[self->found->runs.count++] = run;
        self->taken += rows;
    }
    return SF_OK;
}

static sf_result next(sf_cursor *cursor, sf_selection *selection, sf_bytes *buffer, sf_error *error)
{
    mix_cursor *self = self_of(cursor);
    if (!self->found) {
        SF_TRY(self->steps->next(self->steps, &self->step, buffer, error));
        if (!(self->found = calloc(1, sizeof *self->found)))
            return sf_fail_memory(error);
        self->source = self->taken = 0;
    }
    __uint128_t start = (__uint128_t)self->step.epoch * self->epoch_records +
                        self->step.order.base + self->step.first;
    for (; self->source < self->pattern->count; self->source++, self->taken = 0)
        SF_TRY(add_runs(self, start, error));
    self->found->place = (uint32_t)(start % self->pattern->period);
    *selection = self->step;
    selection->pin = self->found;
    self->found = NULL;
    return SF_OK;
}

static sf_cursor_state save(const sf_cursor *cursor)
{
    return self_of(cursor)->steps->save(self_of(cursor)->steps);
}

static sf_result restore(sf_cursor *cursor, sf_cursor_state state, sf_error *error)
{
    mix_cursor *self = self_of(cursor);
    free_runs(self->found);
    self->found = NULL;
    return self->steps->restore(self->steps, state, error);
}

static void free_cursor(sf_cursor *cursor)
{
    mix_cursor *self = self_of(cursor);
    free_runs(self->found);
    for (size_t i = 0; i < SF_COUNT(self->sources) && self->sources[i].cursor; i++)
        self->sources[i].cursor->free(self->sources[i].cursor);
    if (self->steps)
        self->steps->free(self->steps);
    sf_close(&cursor->timer);
    free(self);
}

/* A producer watches one timer, so those of the sources become other names for it. */
static sf_result share_timer(mix_cursor *self, sf_error *error)
{
    for (size_t i = 0; i < self->pattern->count; i++) {
        const sf_cursor *source = self->sources[i].cursor;
        if (!source->may_be_pending)
            continue;
        if (!self->cursor.may_be_pending)
            self->cursor.timer = sf_timer_open();
        if (self->cursor.timer < 0 || dup3(self->cursor.timer, source->timer, O_CLOEXEC) < 0)
            return sf_fail_errno(error, "cannot make a reader's timer");
        self->cursor.may_be_pending = true;
    }
    return SF_OK;
}

sf_result sf_mix_cursor_new(const sf_mix_pattern *pattern, const sf_mix_source *sources,
                            uint64_t epoch_records, const sf_plan *plan, sf_cursor **cursor,
                            sf_error *error)
{
    mix_cursor *self = malloc(sizeof *self);
    if (!self) {
        for (size_t i = 0; i < pattern->count; i++)
            sources[i].cursor->free(sources[i].cursor);
        return sf_fail_memory(error);
    }
    *self = (mix_cursor){.cursor = {.next = next,
                                    .save = save,
                                    .restore = restore,
                                    .free = free_cursor,
                                    .release = release,
                                    .timer = -1},
                         .pattern = pattern,
                         .epoch_records = epoch_records};
    memcpy(self->sources, sources, pattern->count * sizeof *sources);
    sf_plan positions = *plan;
    positions.shuffle = false;
    sf_result result = sf_plan_check(plan, epoch_records, error);
    if (result == SF_OK)
        result = sf_plan_cursor(&positions, NULL, &self->steps, error);
    if (result == SF_OK)
        result = share_timer(self, error);
    if (result != SF_OK) {
        free_cursor(&self->cursor);
        return result;
    }
    self->cursor.steps = self->steps->steps;
    *cursor = &self->cursor;
    return SF_OK;
}
