/* Counts keys on many threads. Ids are skewed, so each lane counts in a small direct-mapped cache,
 * and moves only the evicted entries to the shared linear-probing tables, one per `key mod shards`.
 */
#pragma once

#include <pthread.h>

#include "base/vec.h"
#include "memory/region.h"

#define SF_MAX_SHARDS 1024
#define SF_DEFAULT_SHARDS 37

/* A count of 0 marks an empty entry, so no key value is reserved. */
typedef struct {
    uint64_t key, count;
} sf_counted;

typedef struct {
    _Alignas(SF_CACHE_LINE) pthread_mutex_t lock;
    sf_region entries; /* 2^bits of sf_counted */
    unsigned bits;
    uint64_t distinct;
} sf_key_counter_shard;

/* The ids that stand for no key. */
typedef SF_VEC(uint64_t) sf_padding;

static inline bool sf_is_padding(const sf_padding *padding, uint64_t id)
{
    bool found = false;
    for (size_t i = 0; i < padding->count; i++)
        found |= padding->at[i] == id;
    return found;
}

/* One lane's cache and queues. */
typedef struct sf_local_counter sf_local_counter;

typedef struct {
    sf_pool *pool;
    const sf_padding *padding;
    size_t shard_count, lanes;
    sf_key_counter_shard *shards;
    sf_region locals; /* each lane's sf_local_counter, then all their queues */
    size_t queue_length;
} sf_key_counter;

/* How many lanes to count in, from 1 to `most`: the local counters should leave most of the pool's
 * free memory to the keys. */
size_t sf_key_counter_lanes(sf_pool *pool, size_t most);

/* Borrows `padding`, and allocates nothing before the start. */
sf_key_counter sf_key_counter_of(sf_pool *pool, const sf_padding *padding, size_t shards,
                                 size_t lanes);

/* `ids` estimates how many will be added. Free the counter even if this fails. */
sf_result sf_key_counter_start(sf_key_counter *key_counter, uint64_t ids, sf_error *error);
void sf_key_counter_free(sf_key_counter *key_counter);

/* One thread at a time uses a lane's counter. */
sf_local_counter *sf_key_counter_local(sf_key_counter *key_counter, size_t lane);

/* The pool that pays for the counting, and for a scan's own buffers. */
sf_pool *sf_local_counter_pool(const sf_local_counter *counter);

/* `id_bytes` is 4 or 8. */
sf_result sf_local_counter_add(sf_local_counter *counter, const void *ids, size_t count,
                               size_t id_bytes, sf_error *error);

/* Flushes the cache and queues to the shards. */
sf_result sf_local_counter_finish(sf_local_counter *counter, sf_error *error);
