#include "daemon/cmd/ctl/profile/distribution.h"

#include <stdlib.h>

#include "transform/condition.h"

sf_result distribution_add(distribution *self, double number, uint64_t count, sf_error *error)
{
    if (!self->count)
        self->origin = self->least = self->most = number;
    self->count += count;
    self->least = fmin(self->least, number);
    self->most = fmax(self->most, number);
    self->sum += (number - self->origin) * (double)count;
    self->squares += (number - self->origin) * (number - self->origin) * (double)count;

    /* The histogram takes one of them, and chooses the bin. */
    uint64_t key = sf_key_of_real(number);
    SF_TRY(sf_quantiles_add(&self->histogram, &(uint64_t){key}, 1, error));
    if (count > 1)
        sf_key_table_add(&self->histogram.bins, key >> self->histogram.dropped_bits, count - 1);
    return SF_OK;
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t one = ((const sf_key_entry *)a)->key, other = ((const sf_key_entry *)b)->key;
    return (one > other) - (one < other);
}

sf_result distribution_sort(distribution *self, sf_error *error)
{
    sf_key_table *bins = &self->histogram.bins;
    if (!bins->count)
        return SF_OK;
    if (!sf_vec_reserve(&self->sorted, bins->count))
        return sf_fail_memory(error);
    for (size_t i = 0; i < sf_key_table_size(bins); i++) {
        sf_key_entry bin = sf_key_table_entries(bins)[i];
        bin.key <<= self->histogram.dropped_bits;
        if (bin.value)
            self->sorted.at[self->sorted.count++] = bin;
    }
    sf_key_table_free(bins);
    qsort(self->sorted.at, self->sorted.count, sizeof *self->sorted.at, compare_keys);
    return SF_OK;
}

double distribution_at(const distribution *self, size_t nth)
{
    return fmax(sf_real_of_key(self->sorted.at[nth].key), self->least);
}

double distribution_percentile(const distribution *self, unsigned percent)
{
    uint64_t rank = self->count * percent / 100, seen = 0;
    for (size_t i = 0; i < self->sorted.count; i++)
        if ((seen += self->sorted.at[i].value) > rank)
            return distribution_at(self, i);
    return self->most;
}

double distribution_mean(const distribution *self)
{
    return self->origin + self->sum / (double)self->count;
}

double distribution_deviation(const distribution *self)
{
    double mean = self->sum / (double)self->count;
    return sqrt(fmax(self->squares / (double)self->count - mean * mean, 0));
}

void distribution_free(distribution *self)
{
    sf_key_table_free(&self->histogram.bins);
    free(self->sorted.at);
}
