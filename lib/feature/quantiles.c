#include "feature/quantiles.h"

#include <stdlib.h>

#include "transform/condition.h"

static sf_result drop_bit(sf_quantiles *self, sf_error *error)
{
    sf_key_table coarser = {.pool = self->bins.pool};
    SF_TRY(sf_key_table_reserve(&coarser, self->bins.count, error));
    const sf_key_entry *bins = sf_key_table_entries(&self->bins);
    for (size_t i = 0; i < sf_key_table_size(&self->bins); i++)
        if (bins[i].value)
            sf_key_table_add(&coarser, bins[i].key >> 1, bins[i].value);
    sf_key_table_free(&self->bins);
    self->bins = coarser;
    self->dropped_bits++;
    return SF_OK;
}

sf_result sf_quantiles_add(sf_quantiles *self, uint64_t *keys, size_t count, sf_error *error)
{
    for (size_t i = 0; i < count; i++)
        keys[i] >>= self->dropped_bits;
    SF_TRY(sf_key_table_count(&self->bins, keys, count, error));
    while (self->bins.count > SF_QUANTILE_BINS)
        SF_TRY(drop_bit(self, error));
    return SF_OK;
}

static int compare_bins(const void *a, const void *b)
{
    uint64_t one = ((const sf_key_entry *)a)->key, other = ((const sf_key_entry *)b)->key;
    return (one > other) - (one < other);
}

void sf_quantiles_finish(sf_quantiles *self, size_t parts, double *boundaries)
{
    sf_key_entry *bins = sf_key_table_entries(&self->bins);
    uint64_t total = 0, count = 0;
    for (size_t i = 0; i < sf_key_table_size(&self->bins); i++) {
        total += bins[i].value;
        bins[count] = bins[i];
        count += bins[i].value > 0;
    }
    if (count)
        qsort(bins, count, sizeof *bins, compare_bins);
    for (uint64_t part = 1, bin = 0, below = 0; part < parts; part++) {
        uint64_t rank = (uint64_t)((__uint128_t)total * part / parts);
        while (bin < count && below + bins[bin].value <= rank)
            below += bins[bin++].value;
        boundaries[part - 1] =
            count ? sf_real_of_key(bins[bin].key << self->dropped_bits) : INFINITY;
    }
    sf_key_table_free(&self->bins);
}
