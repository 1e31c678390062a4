#include "runtime/phases.h"

#include <stdlib.h>

#include "runtime/sigbus.h"

typedef struct sf_phase_lane {
    sf_task task;
    sf_phases *phases;
    size_t item;
} lane;

static void fail(sf_phases *self, const sf_error *error)
{
    if (!atomic_exchange(&self->failed, true))
        self->outcome = *error;
}

/* No lane is running. Once the last is submitted, `self` may be gone. */
static void begin_phase(sf_phases *self)
{
    if (self->cancelled)
        fail(self, &(sf_error){SF_CANCELLED, "the load was cancelled"});
    if (self->failed || !self->phase->work) {
        free(self->lanes);
        self->ended(self);
        return;
    }
    self->items = self->phase->count ? self->phase->count(self->context) : 1;
    self->next_item = 0;
    size_t lanes = self->phase->in_order ? 1 : sf_max(sf_min(self->lane_count, self->items), 1);
    self->running = lanes;
    for (lane *each = self->lanes, *end = each + lanes; each < end; each++)
        sf_workers_submit(self->workers, &each->task);
}

static sf_result run_item(void *context, sf_error *error)
{
    const lane *own = context;
    const sf_phases *self = own->phases;
    return self->phase->work(self->context, (size_t)(own - self->lanes), own->item, error);
}

static bool run_lane(sf_task *task)
{
    lane *own = SF_CONTAINER_OF(task, lane, task);
    sf_phases *self = own->phases;
    own->item = self->next_item++;
    if (own->item < self->items && !self->failed && !self->cancelled) {
        sf_error error;
        if (sf_sigbus_guard(run_item, own, &error) != SF_OK)
            fail(self, &error);
        return true;
    }
    if (--self->running == 0) {
        self->phase++;
        begin_phase(self);
    }
    return false;
}

void sf_phases_start(sf_phases *self, sf_workers *workers, size_t lanes, const sf_phase *list,
                     void *context, void (*ended)(sf_phases *))
{
    self->phase = list;
    self->context = context;
    self->workers = workers;
    self->ended = ended;
    self->lane_count = lanes;
    if (!(self->lanes = calloc(lanes, sizeof(lane))))
        fail(self, &(sf_error){SF_SYSTEM, "out of memory"});
    sf_priority priority = self->urgent ? SF_URGENT : SF_BACKGROUND;
    for (size_t i = 0; self->lanes && i < lanes; i++)
        self->lanes[i] = (lane){.task = {.run = run_lane, .priority = priority}, .phases = self};
    begin_phase(self);
}

void sf_phases_cancel(sf_phases *self)
{
    self->cancelled = true;
}
