/* Finds the keys by counting, then sample sort: splitters from a sample cut the key range into
 * buckets that fit a cache, whatever the distribution. The shards scatter their keys into the
 * buckets, and each bucket is radix-sorted. */
#include "keys/keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_KEYS = 16384,
    MAX_BUCKETS = 4096,
    SAMPLES_PER_BUCKET = 8,
    GROUP = 16, /* keys whose cache misses overlap */
};

static size_t count_parts(void *context)
{
    return ((sf_key_search *)context)->source.parts;
}

static size_t count_lanes(void *context)
{
    return ((sf_key_search *)context)->key_counter.lanes;
}

static size_t count_shards(void *context)
{
    return ((sf_key_search *)context)->key_counter.shard_count;
}

static size_t count_buckets(void *context)
{
    return ((sf_key_search *)context)->bucket_count;
}

/* ---- Counting ---- */

static sf_result start(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_key_search *self = context;
    return sf_key_counter_start(&self->key_counter, self->source.ids, error);
}

static sf_result scan(void *context, size_t lane, size_t part, sf_error *error)
{
    sf_key_search *self = context;
    return self->source.scan(&self->source, part, sf_key_counter_local(&self->key_counter, lane),
                             error);
}

static sf_result finish_lane(void *context, size_t lane, size_t item, sf_error *error)
{
    return sf_local_counter_finish(
        sf_key_counter_local(&((sf_key_search *)context)->key_counter, item), error);
}

/* Packs a shard's entries at its start. They stay in hash order, so any subset is a fair sample. */
static sf_result compact(void *context, size_t lane, size_t number, sf_error *error)
{
    const sf_key_counter_shard *shard = &((sf_key_search *)context)->key_counter.shards[number];
    sf_counted *entries = shard->entries.at;
    for (size_t from = 0, to = 0, all = shard->distinct; to < all; from++) {
        sf_counted each = entries[from];
        entries[to] = each;
        to += each.count > 0;
    }
    return SF_OK;
}

/* ---- Partitioning ---- */

static sf_result choose_splitters(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_key_search *self = context;
    const sf_key_counter *key_counter = &self->key_counter;
    uint64_t count = 0;
    sf_region_free(&self->key_counter.locals);
    for (size_t i = 0; i < key_counter->shard_count; i++)
        count += key_counter->shards[i].distinct;
    if (count > SF_MAX_KEYS)
        return sf_fail(error, SF_LIMIT, "the pass has %" PRIu64 " keys, and the limit is %d", count,
                       SF_MAX_KEYS);
    self->keys.count = count;
    size_t buckets = sf_min(1ULL << sf_bits_for(count / BUCKET_KEYS), MAX_BUCKETS);
    size_t samples = buckets * SAMPLES_PER_BUCKET;
    self->bucket_count = buckets;
    SF_TRY(sf_region_allocate(&self->splitters, key_counter->pool, SF_PASSES, samples * 8, error));
    uint64_t *sample = self->splitters.at, before = 0;
    const sf_key_counter_shard *shard = key_counter->shards;
    for (size_t i = 0; count && i < samples; i++) {
        uint64_t nth = i * count / samples;
        for (; nth >= before + shard->distinct; shard++)
            before += shard->distinct;
        sample[i] = ((const sf_counted *)shard->entries.at)[nth - before].key;
    }
    qsort(sample, samples, sizeof *sample, sf_compare_keys);
    for (size_t i = 0; i < buckets; i++)
        sample[i] = sample[i * SAMPLES_PER_BUCKET];
    return sf_region_allocate(&self->offsets, key_counter->pool, SF_PASSES,
                              key_counter->shard_count * buckets * sizeof(uint32_t), error);
}

/* A shard's row of the counting sort, by bucket: first a histogram, then its prefix sum, and after
 * the scatter the end of the shard's keys in that bucket. */
static uint32_t *offsets_of(const sf_key_search *self, size_t shard)
{
    return (uint32_t *)self->offsets.at + shard * self->bucket_count;
}

/* Finds each key's bucket by a branchless binary search, GROUP keys at a time. */
SF_ALWAYS_INLINE void partition(sf_key_search *self, size_t number, bool scattering)
{
    const sf_key_counter_shard *shard = &self->key_counter.shards[number];
    const sf_counted *all = shard->entries.at;
    const uint64_t *splitters = self->splitters.at;
    uint32_t *offsets = offsets_of(self, number);
    uint64_t *keys = self->keys.memory.at, *counts = scattering ? keys + self->keys.count : NULL;
    for (size_t first = 0; first < shard->distinct; first += GROUP) {
        size_t count = sf_min(GROUP, shard->distinct - first), buckets[GROUP] = {0};
        for (size_t step = self->bucket_count / 2; step; step /= 2)
            for (size_t i = 0; i < count; i++)
                buckets[i] += step & -(size_t)(splitters[buckets[i] + step] <= all[first + i].key);
        for (size_t i = 0; i < count; i++) {
            uint32_t offset = offsets[buckets[i]]++;
            if (scattering) {
                keys[offset] = all[first + i].key;
                counts[offset] = all[first + i].count;
            }
        }
    }
}

static sf_result histogram(void *context, size_t lane, size_t shard, sf_error *error)
{
    partition(context, shard, false);
    return SF_OK;
}

static sf_result prefix_sum(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_key_search *self = context;
    uint32_t start = 0;
    for (size_t bucket = 0; bucket < self->bucket_count; bucket++) {
        for (size_t shard = 0; shard < self->key_counter.shard_count; shard++) {
            uint32_t count = offsets_of(self, shard)[bucket];
            offsets_of(self, shard)[bucket] = start;
            start += count;
        }
    }
    sf_keys *keys = &self->keys;
    keys->bits = sf_bits_for(2 * keys->count);
    SF_TRY(sf_region_allocate(&keys->memory, self->key_counter.pool, SF_PASSES,
                              2 * keys->count * sizeof(uint64_t) + (sizeof(uint32_t) << keys->bits),
                              error));
    keys->keys = keys->memory.at;
    keys->counts = keys->keys + keys->count;
    keys->index = (const uint32_t *)(keys->counts + keys->count);
    return SF_OK;
}

static sf_result scatter(void *context, size_t lane, size_t shard, sf_error *error)
{
    partition(context, shard, true);
    sf_region_free(&((sf_key_search *)context)->key_counter.shards[shard].entries);
    return SF_OK;
}

/* ---- Sorting ---- */

/* LSD radix sort, skipping the bytes in which all keys agree. Returns the array with the result. */
static sf_counted *radix_sort(sf_counted *from, sf_counted *to, size_t count)
{
    uint32_t starts[8][256] = {0};
    for (size_t i = 0; i < count; i++)
        for (unsigned byte = 0; byte < 8; byte++)
            starts[byte][from[i].key >> 8 * byte & 0xFF]++;
    for (unsigned byte = 0; byte < 8; byte++) {
        uint32_t *start = starts[byte];
        if (start[from->key >> 8 * byte & 0xFF] == count)
            continue;
        for (uint32_t digit = 0, sum = 0; digit < 256; digit++) {
            sum += start[digit];
            start[digit] = sum - start[digit];
        }
        for (size_t i = 0; i < count; i++)
            to[start[from[i].key >> 8 * byte & 0xFF]++] = from[i];
        sf_counted *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static sf_slice bucket_rows(const sf_key_search *self, size_t bucket)
{
    const uint32_t *ends = offsets_of(self, self->key_counter.shard_count - 1);
    return (sf_slice){bucket ? ends[bucket - 1] : 0, ends[bucket]};
}

static sf_result sort(void *context, size_t lane, size_t bucket, sf_error *error)
{
    sf_key_search *self = context;
    sf_slice rows = bucket_rows(self, bucket);
    size_t count = rows.stop - rows.first;
    uint64_t *keys = (uint64_t *)self->keys.memory.at + rows.first;
    uint64_t *counts = keys + self->keys.count;
    if (count < 2)
        return SF_OK;
    sf_region scratch;
    SF_TRY(sf_region_allocate(&scratch, self->key_counter.pool, SF_PASSES,
                              2 * count * sizeof(sf_counted), error));
    sf_counted *room = scratch.at;
    for (size_t i = 0; i < count; i++)
        room[i] = (sf_counted){keys[i], counts[i]};
    const sf_counted *sorted = radix_sort(room, room + count, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = sorted[i].key;
        counts[i] = sorted[i].count;
    }
    sf_region_free(&scratch);
    return SF_OK;
}

/* ---- The index ---- */

/* Lock-free insertion. Which entry a row takes depends on timing; a lookup's result does not. */
static sf_result index_bucket(void *context, size_t lane, size_t bucket, sf_error *error)
{
    const sf_keys *self = &((sf_key_search *)context)->keys;
    sf_slice rows = bucket_rows(context, bucket);
    _Atomic uint32_t *index = (_Atomic uint32_t *)self->index;
    for (uint32_t row = (uint32_t)rows.first; row < rows.stop; row++) {
        if (row + GROUP < rows.stop)
            __builtin_prefetch(&index[sf_hash_key(self->keys[row + GROUP], self->bits)], 1);
        uint64_t at = sf_hash_key(self->keys[row], self->bits);
        while (!atomic_compare_exchange_strong_explicit(&index[at], &(uint32_t){0}, row + 1,
                                                        memory_order_relaxed, memory_order_relaxed))
            at = (at + 1) & ((1ULL << self->bits) - 1);
    }
    return SF_OK;
}

void sf_keys_find(const sf_keys *self, const uint64_t *ids, size_t count, uint32_t *rows)
{
    const uint32_t *index = self->index;
    for (size_t i = 0; i < count; i++) {
        if (i + GROUP + GROUP < count) {
            __builtin_prefetch(&index[sf_hash_key(ids[i + GROUP + GROUP], self->bits)]);
            __builtin_prefetch(&self->keys[index[sf_hash_key(ids[i + GROUP], self->bits)]]);
        }
        uint64_t at = sf_hash_key(ids[i], self->bits);
        while (index[at] && self->keys[index[at] - 1] != ids[i])
            at = (at + 1) & ((1ULL << self->bits) - 1);
        rows[i] = index[at] ? index[at] - 1 : (uint32_t)self->count;
    }
}

const sf_phase sf_key_phases[] = {
    {.work = start},
    {.count = count_parts, .work = scan},
    {.count = count_lanes, .work = finish_lane},
    {.count = count_shards, .work = compact},
    {.work = choose_splitters},
    {.count = count_shards, .work = histogram},
    {.work = prefix_sum},
    {.count = count_shards, .work = scatter},
    {.count = count_buckets, .work = sort},
    {.count = count_buckets, .work = index_bucket},
    {0},
};

void sf_key_search_finish(sf_key_search *self)
{
    sf_key_counter_free(&self->key_counter);
    sf_region_free(&self->splitters);
    sf_region_free(&self->offsets);
}
