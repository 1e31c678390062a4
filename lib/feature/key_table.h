/* A hash table from 64-bit keys to numbers above 0, with linear probing. Lookups come in bulk, so
 * that their cache misses overlap. */
#pragma once

#include "memory/region.h"

typedef struct {
    uint64_t key, value; /* a value of 0 marks an empty entry, so no key is reserved */
} sf_key_entry;

/* An empty table is {.pool = pool}. */
typedef struct {
    sf_pool *pool;
    sf_region entries;
    unsigned bits;
    uint64_t count;
} sf_key_table;

static inline size_t sf_key_table_size(const sf_key_table *table)
{
    return table->entries.at ? (size_t)1 << table->bits : 0;
}

static inline sf_key_entry *sf_key_table_entries(const sf_key_table *table)
{
    return table->entries.at;
}

static inline void sf_key_table_prefetch(const sf_key_table *table, uint64_t key)
{
    __builtin_prefetch(sf_key_table_entries(table) + sf_hash_key(key, table->bits));
}

/* The key's entry, or the empty one where it belongs. Something must have been reserved. */
static inline sf_key_entry *sf_key_table_probe(const sf_key_table *table, uint64_t key)
{
    sf_key_entry *entries = sf_key_table_entries(table);
    uint64_t at = sf_hash_key(key, table->bits);
    while (SF_UNLIKELY(entries[at].key != key) && entries[at].value)
        at = (at + 1) & ((1ULL << table->bits) - 1);
    return &entries[at];
}

/* Adds to the key's value, in room that has been reserved. Returns the old value. */
static inline uint64_t sf_key_table_add(sf_key_table *table, uint64_t key, uint64_t more)
{
    sf_key_entry *entry = sf_key_table_probe(table, key);
    uint64_t old = entry->value;
    *entry = (sf_key_entry){key, old + more};
    table->count += !old;
    return old;
}

sf_result sf_key_table_reserve(sf_key_table *table, size_t more, sf_error *error);

/* Adds 1 to each key's value. */
sf_result sf_key_table_count(sf_key_table *table, const uint64_t *keys, size_t count,
                             sf_error *error);

/* Gives each key's value plus `shift`, or `absent`. `out` may be `keys`. Returns the count of
 * absent keys. */
uint64_t sf_key_table_look_up(const sf_key_table *table, const uint64_t *keys, size_t count,
                              uint64_t shift, uint64_t absent, uint64_t *out);

void sf_key_table_free(sf_key_table *table);
