/* Draws items in proportion to a power of their counts, with one cache miss each, by Walker's alias
 * method. It also keeps the cumulative weights, for feature/exclusion.h. Weights are integers, so
 * draws are a stored format. */
#pragma once

#include "feature/fit.h"

#define SF_TOTAL_WEIGHT_BITS 62

typedef struct {
    uint64_t end; /* the sum of the weights up to and with this one */
    uint64_t key; /* before any vocabulary */
} sf_weighted_item;

/* A draw that lands here takes the item of this number, or else `alias`. */
typedef struct {
    uint32_t threshold, alias; /* the first is the item's own share of 2^32 */
    float log_q[2];
    uint64_t key[2];
} sf_alias_entry;

/* Items are numbered from 0: a vocabulary's in its order, and others by rising value. */
typedef struct {
    sf_region items; /* with one before the first, whose `end` is 0 */
    sf_region aliases;
    sf_region log_q; /* float by item; and then for any other value, as for the rarest */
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

typedef struct {
    uint64_t key;
    uint32_t item;
    float log_q;
} sf_draw;

/* The entry that these random bits will read. */
static inline const sf_alias_entry *sf_item_sampler_entry(const sf_item_sampler *sampler,
                                                          uint64_t bits)
{
    return (const sf_alias_entry *)sampler->aliases.at +
           (size_t)((__uint128_t)bits * sampler->count >> 64);
}

static inline sf_draw sf_item_sampler_draw(const sf_item_sampler *sampler, uint64_t bits)
{
    __uint128_t place = (__uint128_t)bits * sampler->count;
    const sf_alias_entry *entry = sf_item_sampler_entry(sampler, bits);
    uint32_t is_alias = (uint32_t)(place >> 32) >= entry->threshold, own = (uint32_t)(place >> 64);
    return (sf_draw){entry->key[is_alias], own ^ ((own ^ entry->alias) & -is_alias),
                     entry->log_q[is_alias]};
}

/* The item whose weight covers `point`, which is below the total; by binary search. */
sf_draw sf_item_sampler_draw_at(const sf_item_sampler *sampler, uint64_t point);

/* What a batch has for a draw. */
static inline uint64_t sf_item_sampler_value(const sf_item_sampler *sampler, sf_draw draw)
{
    return sampler->is_vocabulary ? draw.item + SF_FIRST_TOKEN_ID : draw.key;
}

/* From such values to items, in place. A value that is never drawn gets `count`. */
void sf_item_sampler_find_items(const sf_item_sampler *sampler, uint64_t *values, size_t count);
