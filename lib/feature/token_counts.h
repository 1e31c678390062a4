/* Counts tokens, and keeps their texts, on many threads. Both are hash tables in shards, each with
 * a lock; a thread sorts a few thousand keys by shard, and so takes each lock once for them. */
#pragma once

#include <pthread.h>

#include "block/block.h"
#include "feature/key_table.h"
#include "memory/tracker.h"

typedef struct {
    _Alignas(SF_CACHE_LINE) pthread_mutex_t lock;
    sf_key_table table;
    sf_tracker tracker;
    sf_bytes texts; /* only in a table of texts: each is a uint32 size and its bytes */
} sf_token_shard;

/* All zeros is one that is closed. */
typedef struct {
    sf_token_shard *shards;
    size_t count; /* a power of two */
} sf_token_table;

sf_result sf_token_table_open(sf_token_table *table, sf_pool *pool, size_t lanes, sf_error *error);
void sf_token_table_close(sf_token_table *table);

/* For a table of counts. */
sf_result sf_token_table_count(sf_token_table *table, const uint64_t *keys, size_t count,
                               sf_error *error);

/* For a table of texts: adds those in the block's appendix. */
sf_result sf_token_table_keep_texts(sf_token_table *table, const sf_block *block, sf_error *error);

/* Once no thread adds. A key that has no text gives "". */
const char *sf_token_table_text(const sf_token_table *table, uint64_t key, size_t *bytes);

/* The key's entry, or an empty one. */
sf_key_entry *sf_token_table_probe(const sf_token_table *table, uint64_t key);
