#include "plan/mix_pattern.h"

#include <math.h>
#include <stdlib.h>

#define WHOLE_WITHIN 1e-7 /* of a place: above a double's error in the longest period */

static void choose_weights(sf_mix_pattern *self, const double *weights)
{
    double largest = 0, sum = 0, shares[SF_MAX_MIX_SOURCES] = {0};
    for (size_t i = 0; i < self->count; i++)
        largest = fmax(largest, weights[i]);
    for (size_t i = 0; i < self->count; i++)
        sum += shares[i] = weights[i] / largest;
    uint32_t period = 1;
    for (size_t whole = 0; whole < self->count && period < SF_MAX_MIX_PERIOD;) {
        double places = shares[whole] / sum * period;
        bool is_whole = places > 0.5 && fabs(places - round(places)) < WHOLE_WITHIN;
        whole = is_whole ? whole + 1 : 0;
        period += !is_whole;
    }
    for (size_t i = 0; i < self->count; i++)
        self->period += self->weights[i] = (uint32_t)round(shares[i] / sum * period);
}

/* With n sources, one is owed a record once it is 1 / (2n - 2) behind, and is due before it is that
 * short of a whole record behind. Both are in units of that much, over the period. */
static size_t choose_source(const sf_mix_pattern *self, const uint32_t *taken, uint32_t place)
{
    int64_t parts = (int64_t)sf_max(2 * self->count - 2, 2), period = self->period;
    size_t chosen = 0;
    for (size_t i = 0, owed = 0; i < self->count; i++) {
        int64_t weight = self->weights[i], behind = weight * (place + 1) - taken[i] * period;
        if (behind * parts < period)
            continue;
        int64_t due = (taken[i] + 1) * parts - 1, chosen_due = (taken[chosen] + 1) * parts - 1;
        if (!owed++ || due * self->weights[chosen] < chosen_due * weight)
            chosen = i;
    }
    return chosen;
}

static uint32_t *places_of(const sf_mix_pattern *self, size_t source)
{
    uint32_t *places = self->places;
    while (source--)
        places += self->weights[source];
    return places;
}

bool sf_mix_pattern_make(sf_mix_pattern *self, const double *weights, size_t count)
{
    *self = (sf_mix_pattern){.count = count};
    choose_weights(self, weights);
    self->sources = malloc(self->period + 1);
    self->places = malloc((self->period + 1) * sizeof *self->places);
    if (!self->sources || !self->places)
        return false;
    uint32_t taken[SF_MAX_MIX_SOURCES] = {0};
    for (uint32_t place = 0; place < self->period; place++) {
        size_t source = choose_source(self, taken, place);
        self->sources[place] = (uint8_t)source;
        places_of(self, source)[taken[source]++] = place;
    }
    return true;
}

void sf_mix_pattern_free(sf_mix_pattern *self)
{
    free(self->sources);
    free(self->places);
}

__uint128_t sf_mix_pattern_count(const sf_mix_pattern *self, size_t source, __uint128_t position)
{
    const uint32_t *places = places_of(self, source);
    uint32_t place = (uint32_t)(position % self->period), before = 0;
    for (uint32_t span = self->weights[source] + 1; span > 1; span -= span / 2)
        before += places[before + span / 2 - 1] < place ? span / 2 : 0;
    return position / self->period * self->weights[source] + before;
}
