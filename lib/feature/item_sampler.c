#include "feature/item_sampler.h"

#include <math.h>

#include "base/sort.h"

static sf_result allocate_items(sf_item_sampler *self, size_t count, sf_pool *pool, sf_error *error)
{
    if (!count || count >= UINT32_MAX)
        return sf_fail(error, SF_DATA, "there are %s values to draw negatives from",
                       count ? "too many" : "no");
    self->count = count;
    return sf_region_allocate(&self->items, pool, SF_RINGS, (count + 1) * sizeof(sf_weighted_item),
                              error);
}

/* Vose's pairing as one sweep, with no work lists: each light item is filled up from the first
 * heavy one, and if that makes one light which the sweep has passed, it is filled up next. `mass`
 * has each item's weight, in 2^-32 of an entry's. */
static void pair_items(sf_alias_entry *entries, uint64_t *mass, size_t count)
{
    const uint64_t full = 1ULL << 32;
    for (size_t i = 0, heavy = 0; i < count; i++) {
        for (size_t light = i; light <= i && mass[light] < full; light = heavy) {
            while (heavy < count && mass[heavy] <= full)
                heavy++;
            if (heavy == count) /* what is left is rounding */
                return;
            entries[light].threshold = (uint32_t)mass[light];
            entries[light].alias = (uint32_t)heavy;
            mass[heavy] -= full - mass[light];
        }
    }
}

static sf_result make_aliases(sf_item_sampler *self, sf_pool *pool, sf_error *error)
{
    const sf_weighted_item *items = sf_item_sampler_items(self);
    const float *log_q = self->log_q.at;
    size_t count = self->count;
    sf_region scratch;
    SF_TRY(
        sf_region_allocate(&self->aliases, pool, SF_RINGS, count * sizeof(sf_alias_entry), error));
    SF_TRY(sf_region_allocate(&scratch, pool, SF_RINGS, count * sizeof(uint64_t), error));
    sf_alias_entry *entries = self->aliases.at;
    uint64_t *mass = scratch.at;
    for (size_t i = 0; i < count; i++) {
        __uint128_t weight = items[i].end - (items + i - 1)->end;
        mass[i] = (uint64_t)((weight * count << 32) / self->total);
        entries[i].alias = (uint32_t)i;
    }
    pair_items(entries, mass, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t alias = entries[i].alias;
        entries[i] = (sf_alias_entry){entries[i].threshold,
                                      alias,
                                      {log_q[i], log_q[alias]},
                                      {items[i].key, items[alias].key}};
    }
    sf_region_free(&scratch);
    return SF_OK;
}

/* Each item's `end` is its count so far. */
static sf_result weigh(sf_item_sampler *self, double power, sf_pool *pool, sf_error *error)
{
    sf_weighted_item *items = (sf_weighted_item *)sf_item_sampler_items(self);
    SF_TRY(
        sf_region_allocate(&self->log_q, pool, SF_RINGS, (self->count + 1) * sizeof(float), error));
    double sum = 0;
    for (size_t i = 0; i < self->count; i++)
        sum += pow((double)items[i].end, power);
    for (size_t i = 0; i < self->count; i++) {
        double weight = ldexp(pow((double)items[i].end, power) / sum, SF_TOTAL_WEIGHT_BITS);
        items[i].end = self->total += sf_max((uint64_t)weight, 1);
    }
    float *log_q = self->log_q.at;
    for (size_t i = 0; i < self->count; i++) {
        log_q[i] = (float)log((double)(items[i].end - (items + i - 1)->end) / (double)self->total);
        log_q[self->count] = fminf(log_q[self->count], log_q[i]);
    }
    return make_aliases(self, pool, error);
}

sf_result sf_item_sampler_of_vocabulary(sf_item_sampler *self, const sf_fit *fit,
                                        const sf_fit_entry *entry, double power, sf_pool *pool,
                                        sf_error *error)
{
    *self = (sf_item_sampler){.is_vocabulary = true};
    SF_TRY(allocate_items(self, entry->count, pool, error));
    for (size_t i = 0; i < self->count; i++) {
        sf_fit_token token = sf_fit_token_at(fit, entry, i);
        ((sf_weighted_item *)self->items.at)[i + 1] =
            (sf_weighted_item){sf_max(token.count, 1), token.key};
    }
    return weigh(self, power, pool, error);
}

sf_result sf_item_sampler_of_counts(sf_item_sampler *self, sf_key_table *counts, double power,
                                    sf_error *error)
{
    sf_pool *pool = counts->pool;
    *self = (sf_item_sampler){.numbers = *counts};
    *counts = (sf_key_table){.pool = pool};
    SF_TRY(allocate_items(self, self->numbers.count, pool, error));
    sf_region scratch;
    SF_TRY(sf_region_allocate(&scratch, pool, SF_RINGS, (2 * self->count + 1) * sizeof(uint64_t),
                              error));
    const sf_key_entry *entries = sf_key_table_entries(&self->numbers);
    uint64_t *values = scratch.at;
    for (size_t i = 0, found = 0; found < self->count; i++) {
        values[found] = entries[i].key;
        found += entries[i].value != 0;
    }
    sf_sort_numbers(values, self->count, values + self->count);
    for (size_t i = 0; i < self->count; i++) {
        sf_key_entry *entry = sf_key_table_probe(&self->numbers, values[i]);
        ((sf_weighted_item *)self->items.at)[i + 1] = (sf_weighted_item){entry->value, entry->key};
        entry->value = i + 1;
    }
    sf_region_free(&scratch);
    return weigh(self, power, pool, error);
}

void sf_item_sampler_free(sf_item_sampler *self)
{
    sf_region_free(&self->items);
    sf_region_free(&self->aliases);
    sf_region_free(&self->log_q);
    sf_key_table_free(&self->numbers);
}

void sf_item_sampler_find_items(const sf_item_sampler *self, uint64_t *values, size_t count)
{
    if (!self->is_vocabulary)
        sf_key_table_look_up(&self->numbers, values, count, UINT64_MAX, self->count, values);
    for (size_t i = 0; self->is_vocabulary && i < count; i++)
        values[i] = sf_min(values[i] - SF_FIRST_TOKEN_ID, self->count);
}
