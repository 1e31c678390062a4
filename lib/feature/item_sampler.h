/* Draws items in proportion to a power of their counts, with one cache miss each, by Walker's alias
 * method. It also keeps the cumulative weights, for feature/exclusion.h. Weights are integers, so
 * draws are a stored format. */
#pragma once

#include "feature/draws.h"
#include "feature/fit.h"

#define SF_TOTAL_WEIGHT_BITS 62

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

/* The entry that these random bits will read. */
static inline const sf_alias_entry *sf_item_sampler_entry(const sf_item_sampler *sampler,
                                                          uint64_t bits)
{
    return (const sf_alias_entry *)sampler->aliases.at + sf_scale_bits(bits, sampler->count);
}

/* What a batch has for a draw. */
static inline uint64_t sf_item_sampler_value(const sf_item_sampler *sampler, sf_draw draw)
{
    return sampler->is_vocabulary ? draw.item + SF_FIRST_TOKEN_ID : draw.key;
}

/* From such values to items, in place. A value that is never drawn gets `count`. */
void sf_item_sampler_find_items(const sf_item_sampler *sampler, uint64_t *values, size_t count);
