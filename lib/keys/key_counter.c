#include "keys/key_counter.h"

#include <stdlib.h>
#include <string.h>

/* TLB misses, more than cache misses, make a probe slow. So a lane queues keys for each shard, and
 * flushing a long queue touches that shard's few pages many times. */
enum {
    CACHE_BITS = 15,
    BATCH_KEYS = 512,
    PREFETCH_DISTANCE = 16,
    MIN_QUEUED = 16384, /* in a lane, over all shards */
    MAX_QUEUED = 1 << 20,
    IDS_PER_QUEUED = 32,
    ROOM_DIVISOR = 16, /* the local counters get this part of the pool's free memory */
};

struct sf_local_counter {
    _Alignas(16) sf_counted cache[1 << CACHE_BITS];
    uint64_t pending[BATCH_KEYS];
    size_t pending_count;
    sf_key_counter *key_counter;
    sf_counted *queues;
    uint32_t queued[SF_MAX_SHARDS];
};

/* Returns whether the key is new. */
static inline bool count_in(sf_counted *entries, unsigned bits, sf_counted more)
{
    uint64_t at = sf_hash_key(more.key, bits);
    while (entries[at].count && entries[at].key != more.key)
        at = (at + 1) & ((1ULL << bits) - 1);
    bool is_new = !entries[at].count;
    entries[at] = (sf_counted){more.key, entries[at].count + more.count};
    return is_new;
}

static sf_result grow_shard(sf_pool *pool, sf_key_counter_shard *shard, size_t more,
                            sf_error *error)
{
    unsigned bits = sf_bits_for((shard->distinct + more) * 3 / 2 + 1);
    if (bits <= shard->bits)
        return SF_OK;
    sf_region larger;
    SF_TRY(sf_region_allocate(&larger, pool, SF_PASSES, sizeof(sf_counted) << bits, error));
    sf_region_touch(&larger);
    const sf_counted *old = shard->entries.at;
    for (size_t i = 0; old && i < 1ULL << shard->bits; i++)
        if (old[i].count)
            count_in(larger.at, bits, old[i]);
    sf_region_free(&shard->entries);
    shard->entries = larger;
    shard->bits = bits;
    return SF_OK;
}

static sf_result add_to_shard(sf_pool *pool, sf_key_counter_shard *shard, const sf_counted *more,
                              size_t count, sf_error *error)
{
    sf_result result = SF_OK;
    pthread_mutex_lock(&shard->lock);
    for (size_t i = 0; i < count;) {
        result = grow_shard(pool, shard, sf_min(BATCH_KEYS, count - i), error);
        if (result != SF_OK)
            break;
        sf_counted *entries = shard->entries.at;
        unsigned bits = shard->bits;
        uint64_t added = 0;
        for (size_t stop = sf_min(i + BATCH_KEYS, count); i < stop; i++) {
            __builtin_prefetch(
                &entries[sf_hash_key(more[sf_min(i + PREFETCH_DISTANCE, count - 1)].key, bits)], 1);
            added += count_in(entries, bits, more[i]);
        }
        shard->distinct += added;
    }
    pthread_mutex_unlock(&shard->lock);
    return result;
}

static sf_result flush(sf_local_counter *self, size_t shard, sf_error *error)
{
    sf_key_counter *key_counter = self->key_counter;
    size_t count = self->queued[shard];
    self->queued[shard] = 0;
    return count ? add_to_shard(key_counter->pool, &key_counter->shards[shard],
                                self->queues + shard * key_counter->queue_length, count, error)
                 : SF_OK;
}

static sf_result enqueue(sf_local_counter *self, const sf_counted *evicted, size_t count,
                         sf_error *error)
{
    const sf_padding padding = *self->key_counter->padding;
    const sf_divisor shards = sf_divisor_of(self->key_counter->shard_count);
    size_t length = self->key_counter->queue_length;
    for (size_t i = 0; i < count; i++) {
        if (!evicted[i].count || sf_is_padding(&padding, evicted[i].key))
            continue;
        size_t shard = sf_remainder(evicted[i].key, shards), place = self->queued[shard]++;
        self->queues[shard * length + place] = evicted[i];
        if (place + 1 == length)
            SF_TRY(flush(self, shard, error));
    }
    return SF_OK;
}

/* Counts the cache hits, and moves the other keys to the front. Returns their count. Branchless,
 * since hits are unpredictable. Four loads precede their stores, so that no load waits for a
 * store's address. */
static size_t count_cached(sf_counted *restrict cache, uint64_t *restrict keys)
{
    size_t misses = 0;
    for (size_t first = 0; first < BATCH_KEYS; first += 4) {
        sf_counted *homes[4];
        uint64_t four[4], is_there[4];
        for (size_t i = 0; i < 4; i++) {
            homes[i] = &cache[sf_hash_key(four[i] = keys[first + i], CACHE_BITS)];
            is_there[i] = homes[i]->key == four[i];
        }
        for (size_t i = 0; i < 4; i++) {
            homes[i]->count += is_there[i];
            keys[misses] = four[i];
            misses += !is_there[i];
        }
    }
    return misses;
}

/* A key that missed may have entered the cache since, and must not evict itself. */
static sf_result count_pending(sf_local_counter *self, sf_error *error)
{
    sf_counted evicted[BATCH_KEYS];
    size_t count = 0, misses = count_cached(self->cache, self->pending);
    for (const uint64_t *key = self->pending; key < self->pending + misses; key++) {
        sf_counted *home = &self->cache[sf_hash_key(*key, CACHE_BITS)], old = *home;
        uint64_t is_there = old.key == *key;
        *home = (sf_counted){*key, 1 + (old.count & -is_there)};
        evicted[count] = old;
        count += !is_there;
    }
    self->pending_count = 0;
    return enqueue(self, evicted, count, error);
}

sf_result sf_local_counter_add(sf_local_counter *self, const void *ids, size_t count,
                               size_t id_bytes, sf_error *error)
{
    for (size_t first = 0, taken; first < count; first += taken) {
        uint64_t *to = self->pending + self->pending_count;
        taken = sf_min(BATCH_KEYS - self->pending_count, count - first);
        if (id_bytes == 8)
            memcpy(to, (const uint64_t *)ids + first, taken * sizeof *to);
        for (size_t i = 0; id_bytes == 4 && i < taken; i++)
            to[i] = ((const uint32_t *)ids)[first + i];
        if ((self->pending_count += taken) == BATCH_KEYS)
            SF_TRY(count_pending(self, error));
    }
    return SF_OK;
}

sf_result sf_local_counter_finish(sf_local_counter *self, sf_error *error)
{
    for (size_t i = 0; i < self->pending_count; i++)
        SF_TRY(enqueue(self, &(sf_counted){self->pending[i], 1}, 1, error));
    SF_TRY(enqueue(self, self->cache, SF_COUNT(self->cache), error));
    for (size_t shard = 0; shard < self->key_counter->shard_count; shard++)
        SF_TRY(flush(self, shard, error));
    return SF_OK;
}

sf_local_counter *sf_key_counter_local(sf_key_counter *key_counter, size_t lane)
{
    return (sf_local_counter *)key_counter->locals.at + lane;
}

sf_pool *sf_local_counter_pool(const sf_local_counter *self)
{
    return self->key_counter->pool;
}

size_t sf_key_counter_lanes(sf_pool *pool, size_t most)
{
    size_t lane_bytes = sizeof(sf_local_counter) + MIN_QUEUED * sizeof(sf_counted);
    return sf_max(sf_min(most, sf_pool_room(pool) / ROOM_DIVISOR / lane_bytes), 1);
}

sf_key_counter sf_key_counter_of(sf_pool *pool, const sf_padding *padding, size_t shards,
                                 size_t lanes)
{
    return (sf_key_counter){
        .pool = pool, .padding = padding, .shard_count = shards, .lanes = lanes};
}

sf_result sf_key_counter_start(sf_key_counter *self, uint64_t ids, sf_error *error)
{
    if (!(self->shards = aligned_alloc(SF_CACHE_LINE, self->shard_count * sizeof *self->shards)))
        return sf_fail_memory(error);
    size_t queued = sf_min(sf_max(ids / IDS_PER_QUEUED / self->lanes, MIN_QUEUED), MAX_QUEUED);
    self->queue_length = queued / self->shard_count;
    for (size_t i = 0; i < self->shard_count; i++)
        self->shards[i] = (sf_key_counter_shard){.lock = PTHREAD_MUTEX_INITIALIZER};
    SF_TRY(sf_region_allocate(
        &self->locals, self->pool, SF_PASSES,
        self->lanes * (sizeof(sf_local_counter) + queued * sizeof(sf_counted)), error));
    sf_counted *queues = (sf_counted *)sf_key_counter_local(self, self->lanes);
    for (size_t lane = 0; lane < self->lanes; lane++) {
        sf_key_counter_local(self, lane)->key_counter = self;
        sf_key_counter_local(self, lane)->queues = queues + lane * queued;
    }
    return SF_OK;
}

void sf_key_counter_free(sf_key_counter *self)
{
    for (size_t i = 0; self->shards && i < self->shard_count; i++)
        sf_region_free(&self->shards[i].entries);
    free(self->shards);
    self->shards = NULL;
    sf_region_free(&self->locals);
}
