#include "rows/census.h"

#include <stdlib.h>
#include <string.h>

enum {
    CACHE_BITS = 14,
    SPILL = 8192, /* enough that a shard's lock, and its prefetches, serve many keys */
    RUN = 1024,
    AHEAD = 16,
};

struct sf_counter {
    _Alignas(16) sf_counted cache[1 << CACHE_BITS];
    sf_counted spilled[SPILL + RUN], by_shard[SPILL + RUN];
    uint16_t shard_of[SPILL + RUN];
    size_t spilled_count, first_shard;
    sf_census *census;
};

static inline bool count_in(sf_counted *places, unsigned bits, sf_counted more)
{
    uint64_t at = sf_hash_key(more.key, bits);
    while (places[at].count && places[at].key != more.key)
        at = (at + 1) & ((1ULL << bits) - 1);
    bool is_new = !places[at].count;
    places[at] = (sf_counted){more.key, places[at].count + more.count};
    return is_new;
}

static sf_result make_room(sf_pool *pool, sf_census_shard *shard, size_t more, sf_error *error)
{
    unsigned bits = sf_bits_for((shard->distinct + more) * 3 / 2 + 1);
    if (bits <= shard->bits)
        return SF_OK;
    sf_region larger;
    SF_TRY(sf_region_allocate(&larger, pool, SF_PASSES, sizeof(sf_counted) << bits, error));
    const sf_counted *old = shard->places.at;
    for (size_t i = 0; old && i < 1ULL << shard->bits; i++)
        if (old[i].count)
            count_in(larger.at, bits, old[i]);
    sf_region_free(&shard->places);
    shard->places = larger;
    shard->bits = bits;
    return SF_OK;
}

static sf_result deliver(sf_pool *pool, sf_census_shard *shard, const sf_counted *more,
                         size_t count, sf_error *error)
{
    pthread_mutex_lock(&shard->lock);
    sf_result result = make_room(pool, shard, count, error);
    sf_counted *places = shard->places.at;
    unsigned bits = shard->bits;
    uint64_t added = 0;
    for (size_t i = 0; result == SF_OK && i < count + AHEAD; i++) {
        if (i < count)
            __builtin_prefetch(&places[sf_hash_key(more[i].key, bits)], 1);
        if (i >= AHEAD)
            added += count_in(places, bits, more[i - AHEAD]);
    }
    shard->distinct += added;
    pthread_mutex_unlock(&shard->lock);
    return result;
}

static sf_result flush(sf_counter *self, sf_error *error)
{
    sf_census *census = self->census;
    size_t shards = census->shard_count;
    uint32_t starts[SF_MAX_SHARDS + 1] = {0}, end = 0; /* padding goes to one more shard */
    for (size_t i = 0; i < self->spilled_count; i++) {
        uint64_t key = self->spilled[i].key;
        self->shard_of[i] = (uint16_t)(sf_is_padding(census->padding, key) ? shards : key % shards);
        starts[self->shard_of[i]]++;
    }
    for (size_t shard = 0; shard <= shards; shard++)
        starts[shard] = end += starts[shard];
    while (self->spilled_count) {
        size_t i = --self->spilled_count;
        self->by_shard[--starts[self->shard_of[i]]] = self->spilled[i];
    }
    for (size_t turn = 0; turn < shards; turn++) {
        size_t shard = (self->first_shard + turn) % shards;
        if (starts[shard + 1] > starts[shard])
            SF_TRY(deliver(census->pool, &census->shards[shard], self->by_shard + starts[shard],
                           starts[shard + 1] - starts[shard], error));
    }
    return SF_OK;
}

/* No branch, since whether an id is in the cache cannot be foreseen. */
SF_SPECIALIZED void add_run(sf_counter *self, const void *ids, size_t count, size_t id_bytes)
{
    sf_counted *spill = self->spilled + self->spilled_count;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = id_bytes == 4 ? ((const uint32_t *)ids)[i] : ((const uint64_t *)ids)[i];
        sf_counted *place = &self->cache[sf_hash_key(key, CACHE_BITS)], old = *place;
        uint64_t kept = old.count & -(uint64_t)(old.key == key);
        *spill = old;
        spill += kept != old.count;
        *place = (sf_counted){key, kept + 1};
    }
    self->spilled_count = (size_t)(spill - self->spilled);
}

sf_result sf_counter_add(sf_counter *self, const void *ids, size_t count, size_t id_bytes,
                         sf_error *error)
{
    for (size_t first = 0; first < count; first += RUN) {
        const char *run = (const char *)ids + first * id_bytes;
        if (id_bytes == 4)
            add_run(self, run, sf_min(RUN, count - first), 4);
        else
            add_run(self, run, sf_min(RUN, count - first), 8);
        if (self->spilled_count >= SPILL)
            SF_TRY(flush(self, error));
    }
    return SF_OK;
}

sf_result sf_counter_finish(sf_counter *self, sf_error *error)
{
    for (size_t i = 0; i < SF_COUNT(self->cache); i++) {
        self->spilled[self->spilled_count] = self->cache[i];
        self->spilled_count += self->cache[i].count > 0;
        if (self->spilled_count == SPILL)
            SF_TRY(flush(self, error));
    }
    return flush(self, error);
}

sf_counter *sf_census_counter(sf_census *census, size_t lane)
{
    return (sf_counter *)census->counters.at + lane;
}

sf_result sf_census_start(sf_census *self, sf_error *error)
{
    if (!(self->shards = aligned_alloc(SF_CACHE_LINE, self->shard_count * sizeof *self->shards)))
        return sf_fail_memory(error);
    for (size_t i = 0; i < self->shard_count; i++)
        self->shards[i] = (sf_census_shard){PTHREAD_MUTEX_INITIALIZER};
    SF_TRY(sf_region_allocate(&self->counters, self->pool, SF_PASSES,
                              self->lanes * sizeof(sf_counter), error));
    for (size_t lane = 0; lane < self->lanes; lane++) {
        sf_census_counter(self, lane)->census = self;
        sf_census_counter(self, lane)->first_shard = lane * self->shard_count / self->lanes;
    }
    return SF_OK;
}

void sf_census_free(sf_census *self)
{
    for (size_t i = 0; self->shards && i < self->shard_count; i++)
        sf_region_free(&self->shards[i].places);
    free(self->shards);
    self->shards = NULL;
    sf_region_free(&self->counters);
}
