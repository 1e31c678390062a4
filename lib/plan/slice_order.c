#include "plan/slice_order.h"

#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t share_of(uint64_t whole, uint64_t numerator, uint64_t denominator)
{
    return (uint64_t)((__uint128_t)whole * numerator / denominator);
}

static uint64_t derive(uint64_t key, uint64_t number)
{
    return XXH64(&number, sizeof number, key);
}

bool sf_slice_order_cut(sf_slice_order *self, sf_slice records, const uint64_t *cuts,
                        size_t cut_count)
{
    sf_order_part *part = self->parts = malloc((cut_count + 2) * sizeof *part);
    if (!part)
        return false;
    *part = (sf_order_part){records.first, 0};
    for (size_t i = 0; i <= cut_count; i++) {
        uint64_t end = i < cut_count ? sf_min(cuts[i], records.stop) : records.stop;
        if (end <= part->first)
            continue;
        part[1] = (sf_order_part){end, part->first_window +
                                           sf_ceil_div(end - part->first, self->slicing.window)};
        part++;
    }
    self->part_count = (size_t)(part - self->parts);
    return true;
}

/* The last part that starts no later than `wanted`, in both respects. */
static const sf_order_part *find_part(const sf_slice_order *self, sf_order_part wanted)
{
    const sf_order_part *part = self->parts;
    for (size_t left = self->part_count; left > 1; left -= left / 2)
        if (part[left / 2].first <= wanted.first &&
            part[left / 2].first_window <= wanted.first_window)
            part += left / 2;
    return part;
}

/* Window w of m starts at floor(n w / m). */
uint64_t sf_slice_order_find(const sf_slice_order *self, uint64_t position)
{
    uint64_t record = self->parts->first + position;
    const sf_order_part *part = find_part(self, (sf_order_part){record, UINT64_MAX});
    __uint128_t windows = part[1].first_window - part->first_window;
    return part->first_window +
           (uint64_t)(((record - part->first + 1) * windows - 1) / (part[1].first - part->first));
}

static uint64_t slice_of(const sf_slice_order *self, const sf_order_part *part)
{
    uint64_t window = (part[1].first - part->first) / (part[1].first_window - part->first_window);
    return sf_max(sf_min(self->slicing.slice, window / self->slicing.least_slices), 1);
}

sf_window_plan sf_slice_order_window(const sf_slice_order *self, uint64_t epoch, uint64_t window)
{
    const sf_order_part *part = find_part(self, (sf_order_part){UINT64_MAX, window});
    sf_window_plan plan = {.slices = 1,
                           .part = {part->first, part[1].first},
                           .nth = window - part->first_window,
                           .windows = part[1].first_window - part->first_window,
                           .key = derive(derive(self->seed, epoch), part->first)};
    uint64_t records = plan.part.stop - plan.part.first;
    uint64_t start = share_of(records, plan.nth, plan.windows);
    plan.position = part->first - self->parts->first + start;
    plan.order = sf_order_make(0, share_of(records, plan.nth + 1, plan.windows) - start,
                               self->shuffle, plan.key, plan.nth);
    if (self->shuffle && plan.windows > 1) {
        plan.slice = slice_of(self, part);
        plan.slices += records / plan.windows / plan.slice;
        plan.rotation = derive(plan.key, UINT64_MAX) % records;
    }
    return plan;
}

/* The last slice is the window's share of what the strata leave. */
void sf_window_plan_slice(const sf_window_plan *plan, uint64_t nth, sf_slice ranges[2])
{
    uint64_t records = plan->part.stop - plan->part.first;
    uint64_t first = nth * plan->windows * plan->slice, count = plan->slice;
    if (nth + 1 < plan->slices) {
        sf_order deal = sf_order_make(0, plan->windows, true, derive(plan->key, nth), 0);
        first += sf_order_record(&deal, plan->nth) * plan->slice;
    } else {
        uint64_t rest = records - first, start = share_of(rest, plan->nth, plan->windows);
        count = share_of(rest, plan->nth + 1, plan->windows) - start;
        first += start;
    }
    first = (first + plan->rotation) % records;
    uint64_t before_end = sf_min(count, records - first), base = plan->part.first;
    ranges[0] = (sf_slice){base + first, base + first + before_end};
    ranges[1] = (sf_slice){base, base + count - before_end};
}

double sf_slice_order_variance_ratio(const sf_slice_order *self, uint64_t batch_size)
{
    double worst = 1;
    for (const sf_order_part *part = self->parts; part < self->parts + self->part_count; part++) {
        uint64_t windows = part[1].first_window - part->first_window;
        uint64_t window = (part[1].first - part->first) / windows;
        if (windows > 1 && window > 1)
            worst = fmax(worst, 1 + (double)(sf_min(batch_size, window) - 1) *
                                        (double)(slice_of(self, part) - 1) / (double)(window - 1));
    }
    return worst;
}
