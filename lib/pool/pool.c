#include "pool/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "pool/region.h"

#define ARENA_BYTES (64 * SF_MIB)
#define REFUSAL " more would pass memory_limit"

/* Only the resident part of an arena is charged, so a small pass is cheap. */
struct sf_arena {
    sf_arena *next;
    char *base;
    size_t size, resident, used;
};

struct sf_pool {
    pthread_mutex_t lock;
    sf_pool_usage usage;
    sf_arena *recycled; /* the most resident first */
};

static sf_arena *map_arena(size_t size)
{
    sf_arena *arena = malloc(sizeof *arena);
    char *base = arena ? sf_pages_map(size) : NULL;
    if (!base) {
        free(arena);
        return NULL;
    }
    *arena = (sf_arena){.base = base, .size = size};
    return arena;
}

static void unmap_arenas(sf_arena *arena)
{
    while (arena) {
        sf_arena *next = arena->next;
        munmap(arena->base, arena->size);
        free(arena);
        arena = next;
    }
}

/* Under the lock. The caller unmaps what it returns, after unlocking. */
static sf_arena *evict(sf_pool *pool, uint64_t keep)
{
    sf_arena *evicted = NULL;
    uint64_t kept = 0;
    for (sf_arena **link = &pool->recycled, *arena; (arena = *link);) {
        if (arena->resident && kept + arena->resident <= keep) {
            kept += arena->resident;
            link = &arena->next;
        } else {
            *link = arena->next;
            arena->next = evicted;
            evicted = arena;
        }
    }
    pool->usage.recycled = kept;
    return evicted;
}

static sf_result charge(sf_pool *pool, uint64_t *account, uint64_t bytes, sf_error *error)
{
    pthread_mutex_lock(&pool->lock);
    sf_pool_usage before = pool->usage;
    uint64_t readers = before.rings + before.streams;
    uint64_t needed = before.passes + before.tables + readers + bytes;
    uint64_t spare = account == &pool->usage.passes ? sf_min(readers, before.limit / 8) : 0;
    bool fits = needed + spare <= before.limit;
    sf_arena *evicted = NULL;
    if (fits) {
        *account += bytes;
        if (needed + before.recycled > before.limit)
            evicted = evict(pool, before.limit - needed);
    }
    pthread_mutex_unlock(&pool->lock);
    unmap_arenas(evicted);
    if (fits)
        return SF_OK;
    return sf_fail(error, SF_LIMIT,
                   "%s" REFUSAL " (%s): passes hold %s, tables %s, rings %s and streams %s",
                   sf_format_size(bytes).text, sf_format_size(before.limit).text,
                   sf_format_size(before.passes).text, sf_format_size(before.tables).text,
                   sf_format_size(before.rings).text, sf_format_size(before.streams).text);
}

bool sf_pool_refused(const sf_error *error)
{
    return error->result == SF_LIMIT && strstr(error->message, REFUSAL);
}

static void refund(sf_pool *pool, uint64_t *account, uint64_t bytes)
{
    pthread_mutex_lock(&pool->lock);
    *account -= bytes;
    pthread_mutex_unlock(&pool->lock);
}

static uint64_t *balance(sf_pool *pool, sf_account account)
{
    sf_pool_usage *usage = &pool->usage;
    return (uint64_t *[]){&usage->rings, &usage->streams, &usage->tables, &usage->passes}[account];
}

sf_result sf_pool_charge(sf_pool *pool, sf_account account, uint64_t bytes, sf_error *error)
{
    return charge(pool, balance(pool, account), bytes, error);
}

void sf_pool_refund(sf_pool *pool, sf_account account, uint64_t bytes)
{
    refund(pool, balance(pool, account), bytes);
}

sf_pool *sf_pool_new(uint64_t limit, uint64_t recycle_limit)
{
    sf_pool *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (sf_pool){PTHREAD_MUTEX_INITIALIZER, {limit, recycle_limit}, NULL};
    return pool;
}

void sf_pool_free(sf_pool *pool)
{
    if (pool)
        unmap_arenas(pool->recycled);
    free(pool);
}

sf_pool_usage sf_pool_get_usage(sf_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    sf_pool_usage usage = pool->usage;
    pthread_mutex_unlock(&pool->lock);
    return usage;
}

void sf_pool_set_limits(sf_pool *pool, uint64_t limit, uint64_t recycle_limit)
{
    pthread_mutex_lock(&pool->lock);
    pool->usage.limit = limit;
    pool->usage.recycle_limit = recycle_limit;
    pthread_mutex_unlock(&pool->lock);
}

void sf_pool_trim(sf_pool *pool, uint64_t keep)
{
    pthread_mutex_lock(&pool->lock);
    sf_arena *evicted = evict(pool, sf_min(keep, pool->usage.recycle_limit));
    pthread_mutex_unlock(&pool->lock);
    unmap_arenas(evicted);
}

static sf_arena *take_arena(sf_pool *pool, size_t bytes)
{
    pthread_mutex_lock(&pool->lock);
    sf_arena *arena = pool->recycled && pool->recycled->size >= bytes ? pool->recycled : NULL;
    if (arena) {
        pool->recycled = arena->next;
        pool->usage.recycled -= arena->resident;
        pool->usage.passes += arena->resident;
        arena->used = 0;
    }
    pthread_mutex_unlock(&pool->lock);
    return arena ? arena : map_arena(sf_max(ARENA_BYTES, sf_round_up(bytes, SF_HUGE_PAGE)));
}

sf_result sf_shard_allocate(sf_shard *shard, size_t bytes, void **memory, sf_error *error)
{
    bytes = sf_round_up(bytes, SF_CACHE_LINE);
    sf_arena *arena = shard->arenas;
    if (!arena || arena->size - arena->used < bytes) {
        arena = take_arena(shard->pool, bytes);
        if (!arena)
            return sf_fail_errno(error, "cannot map an arena for %zu bytes", bytes);
        arena->next = shard->arenas;
        shard->arenas = arena;
    }
    size_t resident = sf_round_up(arena->used + bytes, SF_HUGE_PAGE);
    if (resident > arena->resident) {
        SF_TRY(charge(shard->pool, &shard->pool->usage.passes, resident - arena->resident, error));
        arena->resident = resident;
    }
    *memory = arena->base + arena->used;
    arena->used += bytes;
    shard->bytes += bytes;
    return SF_OK;
}

void sf_shard_finish(sf_shard *shard)
{
    sf_arena *arena = shard->arenas;
    size_t needed = arena ? sf_round_up(arena->used, (size_t)sysconf(_SC_PAGESIZE)) : 0;
    if (arena && needed < arena->resident) {
        madvise(arena->base + needed, arena->resident - needed, MADV_DONTNEED);
        refund(shard->pool, &shard->pool->usage.passes, arena->resident - needed);
        arena->resident = needed;
    }
}

void sf_shard_free(sf_shard *shard)
{
    sf_pool *pool = shard->pool;
    pthread_mutex_lock(&pool->lock);
    for (sf_arena *arena; (arena = shard->arenas);) {
        shard->arenas = arena->next;
        sf_arena **link = &pool->recycled;
        while (*link && (*link)->resident > arena->resident)
            link = &(*link)->next;
        arena->next = *link;
        *link = arena;
        pool->usage.passes -= arena->resident;
        pool->usage.recycled += arena->resident;
    }
    pthread_mutex_unlock(&pool->lock);
    shard->bytes = 0;
    sf_pool_trim(pool, UINT64_MAX);
}
