#include "feature/token_counts.h"

#include <stdlib.h>
#include <string.h>

#include "transform/tokens.h"

enum {
    MOST_SHARDS = 16,
    KEYS_AT_ONCE = 2048,
    TEXTS_AT_ONCE = 512,
};

/* Other bits than those which sf_hash_key takes within a shard. */
static inline size_t shard_of(const sf_token_table *table, uint64_t key)
{
    return (key * 0xD6E8FEB86659FD93ULL >> 56) & (table->count - 1);
}

sf_result sf_token_table_open(sf_token_table *table, sf_pool *pool, size_t lanes, sf_error *error)
{
    size_t count = lanes == 1 ? 1 : sf_min((size_t)2 << sf_bits_for(lanes), MOST_SHARDS);
    if (!(table->shards = aligned_alloc(SF_CACHE_LINE, count * sizeof *table->shards)))
        return sf_fail_memory(error);
    table->count = count;
    for (sf_token_shard *shard = table->shards; shard < table->shards + count; shard++)
        *shard = (sf_token_shard){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .table.pool = pool,
                                  .tracker = sf_tracker_of(pool, SF_PASSES),
                                  .texts.growth_hook = &shard->tracker.growth_hook};
    for (size_t i = 0; i < count; i++)
        SF_TRY(sf_key_table_reserve(&table->shards[i].table, 1, error));
    return SF_OK;
}

void sf_token_table_close(sf_token_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        sf_key_table_free(&table->shards[i].table);
        free(table->shards[i].texts.at);
        sf_tracker_clear(&table->shards[i].tracker);
    }
    free(table->shards);
    *table = (sf_token_table){0};
}

/* A counting sort of the keys' places. Shard n gets order[ends[n - 1]] to order[ends[n] - 1]. */
static void sort_by_shard(const sf_token_table *table, const uint64_t *keys, size_t count,
                          uint16_t *order, size_t ends[MOST_SHARDS])
{
    size_t sizes[MOST_SHARDS] = {0};
    for (size_t i = 0; i < count; i++)
        sizes[shard_of(table, keys[i])]++;
    for (size_t shard = 0, start = 0; shard < MOST_SHARDS; start += sizes[shard++])
        ends[shard] = start;
    for (size_t i = 0; i < count; i++)
        order[ends[shard_of(table, keys[i])]++] = (uint16_t)i;
}

static sf_result count_in(sf_token_shard *shard, const uint64_t *keys, size_t count,
                          sf_error *error)
{
    pthread_mutex_lock(&shard->lock);
    sf_result result = sf_key_table_count(&shard->table, keys, count, error);
    pthread_mutex_unlock(&shard->lock);
    return result;
}

/* Threads start at different shards, by a key, so that they do not queue behind each other. */
sf_result sf_token_table_count(sf_token_table *table, const uint64_t *keys, size_t count,
                               sf_error *error)
{
    if (table->count == 1)
        return count_in(table->shards, keys, count, error);
    for (size_t taken; count; keys += taken, count -= taken) {
        uint16_t order[KEYS_AT_ONCE];
        uint64_t sorted[KEYS_AT_ONCE];
        size_t ends[MOST_SHARDS];
        sort_by_shard(table, keys, taken = sf_min(count, KEYS_AT_ONCE), order, ends);
        for (size_t i = 0; i < taken; i++)
            sorted[i] = keys[order[i]]; // NOLINT(clang-analyzer-core.uninitialized.ArraySubscript)
        for (size_t turn = 0; turn < table->count; turn++) {
            size_t shard = (shard_of(table, keys[0]) + turn) & (table->count - 1);
            size_t start = shard ? ends[shard - 1] : 0;
            SF_TRY(count_in(&table->shards[shard], sorted + start, ends[shard] - start, error));
        }
    }
    return SF_OK;
}

static sf_result keep_texts(sf_token_shard *shard, const sf_appendix_reader *tokens,
                            const uint16_t *order, size_t count, sf_error *error)
{
    SF_TRY(sf_key_table_reserve(&shard->table, count, error));
    for (size_t i = 0; i < count; i++)
        sf_key_table_prefetch(&shard->table, tokens[order[i]].key);
    for (size_t i = 0; i < count; i++) {
        const sf_appendix_reader *token = &tokens[order[i]];
        sf_bytes *texts = &shard->texts;
        if (sf_key_table_probe(&shard->table, token->key)->value)
            continue;
        if (!sf_vec_reserve(texts, sizeof token->bytes + token->bytes))
            return sf_tracker_explain(&shard->tracker, sf_fail_memory(error), error);
        sf_key_table_add(&shard->table, token->key, texts->count + 1);
        memcpy(mempcpy(texts->at + texts->count, &token->bytes, sizeof token->bytes), token->text,
               token->bytes);
        texts->count += sizeof token->bytes + token->bytes;
    }
    return SF_OK;
}

sf_result sf_token_table_keep_texts(sf_token_table *table, const sf_block *block, sf_error *error)
{
    sf_appendix_reader reader = sf_appendix_of(block), tokens[TEXTS_AT_ONCE];
    for (size_t count = TEXTS_AT_ONCE; count == TEXTS_AT_ONCE;) {
        uint64_t keys[TEXTS_AT_ONCE];
        uint16_t order[TEXTS_AT_ONCE];
        size_t ends[MOST_SHARDS];
        for (count = 0; count < TEXTS_AT_ONCE && sf_appendix_next(&reader); count++)
            keys[count] = (tokens[count] = reader).key;
        sort_by_shard(table, keys, count, order, ends);
        for (size_t i = 0, start = 0; count && i < table->count; start = ends[i++]) {
            pthread_mutex_lock(&table->shards[i].lock);
            sf_result result =
                keep_texts(&table->shards[i], tokens, order + start, ends[i] - start, error);
            pthread_mutex_unlock(&table->shards[i].lock);
            SF_TRY(result);
        }
    }
    return SF_OK;
}

sf_key_entry *sf_token_table_probe(const sf_token_table *table, uint64_t key)
{
    return sf_key_table_probe(&table->shards[shard_of(table, key)].table, key);
}

const char *sf_token_table_text(const sf_token_table *table, uint64_t key, size_t *bytes)
{
    uint64_t place = sf_token_table_probe(table, key)->value;
    uint32_t size = 0;
    const char *at = place ? table->shards[shard_of(table, key)].texts.at + place - 1 : NULL;
    if (at)
        memcpy(&size, at, sizeof size);
    *bytes = size;
    return at ? at + sizeof size : "";
}
