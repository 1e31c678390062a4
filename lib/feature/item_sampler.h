/* Draws items in proportion to a power of their counts, by inverting their cumulative weights; a
 * guide table makes that constant in time. Unlike an alias table, the inverse lets a draw step over
 * the items that a user has seen (feature/seen.h). Weights are integers, so draws are a stored
 * format. */
#pragma once

#include "feature/fit.h"

#define SF_TOTAL_WEIGHT_BITS 62

typedef struct {
    uint64_t end; /* the sum of the weights up to and with this one */
    uint64_t key; /* before any vocabulary */
} sf_weighted_item;

/* Items are numbered from 0: a vocabulary's in its order, and others by rising value. */
typedef struct {
    sf_region items; /* with one before the first, whose `end` is 0 */
    sf_region guide; /* uint32: the item at each multiple of 2^shift */
    sf_region log_q; /* float by item; and then for any other value, as for the rarest */
    unsigned shift;
    size_t count;
    uint64_t total;
    bool is_vocabulary;
    sf_key_table numbers; /* without a vocabulary: each value's, plus 1 */
} sf_item_sampler;

/* Free the sampler even on failure. The second takes over a table of counts. */
sf_result sf_item_sampler_of_vocabulary(sf_item_sampler *sampler, const sf_fit *fit,
                                        const sf_fit_entry *entry, double power, sf_pool *pool,
                                        sf_error *error);
sf_result sf_item_sampler_of_counts(sf_item_sampler *sampler, sf_key_table *counts, double power,
                                    sf_error *error);
void sf_item_sampler_free(sf_item_sampler *sampler);

static inline const sf_weighted_item *sf_item_sampler_items(const sf_item_sampler *sampler)
{
    return (const sf_weighted_item *)sampler->items.at + 1;
}

/* The item whose weight covers `point`, which is below the total. */
static inline uint64_t sf_item_sampler_item_at(const sf_item_sampler *sampler, uint64_t point)
{
    const sf_weighted_item *items = sf_item_sampler_items(sampler);
    uint64_t item = ((const uint32_t *)sampler->guide.at)[point >> sampler->shift];
    item += items[item].end <= point;
    while (items[item].end <= point)
        item++;
    return item;
}

/* What a batch has for an item. */
static inline uint64_t sf_item_sampler_value(const sf_item_sampler *sampler, uint64_t item)
{
    return sampler->is_vocabulary ? item + SF_FIRST_TOKEN_ID
                                  : sf_item_sampler_items(sampler)[item].key;
}

/* The reverse, in place. A value that is never drawn gets `count`. */
void sf_item_sampler_find_items(const sf_item_sampler *sampler, uint64_t *values, size_t count);
