/* Counts keys on many threads. Ids are skewed, so each thread counts in a small cache of its own,
 * and takes only what falls out of that to the shared hash tables, one for each `key mod shards`.
 */
#pragma once

#include <pthread.h>

#include "base/vec.h"
#include "memory/region.h"

#define SF_MAX_SHARDS 1024
#define SF_DEFAULT_SHARDS 37

/* A count of 0 is an empty place, so every key is an ordinary one. */
typedef struct {
    uint64_t key, count;
} sf_counted;

typedef struct {
    _Alignas(SF_CACHE_LINE) pthread_mutex_t lock;
    sf_region places; /* 2^bits of sf_counted */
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

typedef struct sf_local_counter sf_local_counter;

/* Set the first four, and start it. */
typedef struct {
    sf_pool *pool;
    const sf_padding *padding;
    size_t shard_count, lanes;
    sf_key_counter_shard *shards;
    sf_region counters;
    size_t queue_length;
} sf_key_counter;

/* How many of `most` lanes to count in: each has a counter, and those should leave the pool's room
 * to the keys. At least one. */
size_t sf_key_counter_lanes(sf_pool *pool, size_t most);

/* `ids` is about how many will come. Free it even if this fails. */
sf_result sf_key_counter_start(sf_key_counter *key_counter, uint64_t ids, sf_error *error);
void sf_key_counter_free(sf_key_counter *key_counter);

/* One thread at a time uses a lane's. */
sf_local_counter *sf_key_counter_counter(sf_key_counter *key_counter, size_t lane);

/* That pays for the census, and for what a scan needs besides. */
sf_pool *sf_local_counter_pool(const sf_local_counter *counter);

/* `id_bytes` is 4 or 8. */
sf_result sf_local_counter_add(sf_local_counter *counter, const void *ids, size_t count,
                               size_t id_bytes, sf_error *error);

/* After it, the shards have all that was added. */
sf_result sf_local_counter_finish(sf_local_counter *counter, sf_error *error);
