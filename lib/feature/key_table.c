#include "feature/key_table.h"

enum {
    PREFETCH_DISTANCE = 24,
    KEYS_AT_ONCE = 256,
};

/* A table is at most half full: a second probe is a mispredicted branch. */
sf_result sf_key_table_reserve(sf_key_table *table, size_t more, sf_error *error)
{
    if (SF_LIKELY(2 * (table->count + more) < sf_key_table_size(table)))
        return SF_OK;
    sf_key_table larger = {.pool = table->pool, .bits = sf_bits_for(2 * (table->count + more) + 1)};
    SF_TRY(sf_region_allocate(&larger.entries, table->pool, SF_PASSES,
                              sizeof(sf_key_entry) << larger.bits, error));
    sf_region_touch(&larger.entries);
    const sf_key_entry *old = sf_key_table_entries(table);
    for (size_t i = 0; i < sf_key_table_size(table); i++)
        if (old[i].value)
            sf_key_table_add(&larger, old[i].key, old[i].value);
    sf_key_table_free(table);
    *table = larger;
    return SF_OK;
}

sf_result sf_key_table_count(sf_key_table *table, const uint64_t *keys, size_t count,
                             sf_error *error)
{
    for (size_t first = 0; first < count; first += KEYS_AT_ONCE) {
        size_t stop = sf_min(first + KEYS_AT_ONCE, count);
        SF_TRY(sf_key_table_reserve(table, stop - first, error));
        sf_key_table local = *table;
        for (size_t i = first; i < stop; i++) {
            sf_key_table_prefetch(&local, keys[sf_min(i + PREFETCH_DISTANCE, count - 1)]);
            sf_key_table_add(&local, keys[i], 1);
        }
        table->count = local.count;
    }
    return SF_OK;
}

uint64_t sf_key_table_look_up(const sf_key_table *given, const uint64_t *keys, size_t count,
                              uint64_t shift, uint64_t absent, uint64_t *out)
{
    const sf_key_table table = *given;
    uint64_t misses = 0;
    for (size_t i = 0; i < sf_min(count, PREFETCH_DISTANCE); i++)
        sf_key_table_prefetch(&table, keys[i]);
    for (size_t i = 0; i < count; i++) {
        sf_key_table_prefetch(&table, keys[sf_min(i + PREFETCH_DISTANCE, count - 1)]);
        uint64_t value = sf_key_table_probe(&table, keys[i])->value;
        misses += !value;
        out[i] = value ? value + shift : absent;
    }
    return misses;
}

void sf_key_table_free(sf_key_table *table)
{
    sf_region_free(&table->entries);
    *table = (sf_key_table){.pool = table->pool};
}
