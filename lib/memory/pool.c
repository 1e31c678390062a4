#include "memory/pool.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "memory/region.h"

#define ARENA_BYTES (64 * SF_MIB)
#define LEAST_HEADROOM (16 * SF_MIB)
#define REFUSAL " more would pass "
#define LIMIT_NAME "memory_limit"

/* Only the resident part of an arena is charged, so a small pass is cheap. */
struct sf_arena {
    sf_arena *next;
    char *base;
    size_t size, resident, used;
    bool is_finished; /* its unused part has been given back */
};

struct sf_pool {
    pthread_mutex_t lock;
    sf_pool_usage usage;
    sf_arena *recycled; /* the most resident first */
    sf_pool *whole;     /* of which it is a budget, or NULL */
    char name[96];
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

static uint64_t *balance(sf_pool_usage *usage, sf_account account)
{
    return (uint64_t *[]){&usage->rings,  &usage->streams, &usage->tables,
                          &usage->passes, &usage->buffers, &usage->files}[account];
}

static uint64_t headroom_of(const sf_pool_usage *usage)
{
    return usage->limit / 16 + LEAST_HEADROOM;
}

/* What counts against the limit. */
static uint64_t held_in(const sf_pool_usage *usage)
{
    uint64_t excess = usage->buffers - sf_min(usage->buffers, headroom_of(usage));
    return usage->passes + usage->tables + usage->rings + usage->streams + usage->files + excess;
}

/* Optional buffers leave an eighth of the headroom to those that work cannot go on without. */
static bool admits(const sf_pool_usage *after, sf_account account, bool is_optional)
{
    if (is_optional)
        return after->buffers <= headroom_of(after) / 8 * 7;
    if (account == SF_BUFFERS && after->buffers <= headroom_of(after))
        return true;
    uint64_t readers = after->rings + after->streams;
    uint64_t spare = account == SF_PASSES ? sf_min(readers, after->limit / 8) : 0;
    return held_in(after) + spare <= after->limit;
}

static sf_result refuse(const sf_pool *pool, const sf_pool_usage *usage, uint64_t bytes,
                        sf_error *error)
{
    return sf_fail(error, SF_LIMIT,
                   "%s" REFUSAL "%s (%s): passes hold %s, tables %s, rings %s, streams %s and "
                   "buffers %s",
                   sf_format_size(bytes).text, pool->name, sf_format_size(usage->limit).text,
                   sf_format_size(usage->passes).text, sf_format_size(usage->tables).text,
                   sf_format_size(usage->rings).text, sf_format_size(usage->streams).text,
                   sf_format_size(usage->buffers).text);
}

static void refund_one(sf_pool *pool, sf_account account, uint64_t bytes)
{
    pthread_mutex_lock(&pool->lock);
    *balance(&pool->usage, account) -= bytes;
    pthread_mutex_unlock(&pool->lock);
}

/* With `error` NULL the charge is an optional one. */
static sf_result charge(sf_pool *pool, sf_account account, uint64_t bytes, sf_error *error)
{
    pthread_mutex_lock(&pool->lock);
    sf_pool_usage before = pool->usage, after = before;
    *balance(&after, account) += bytes;
    bool fits = admits(&after, account, !error);
    sf_arena *evicted = NULL;
    if (fits) {
        pool->usage = after;
        uint64_t free_bytes = after.limit - sf_min(held_in(&after), after.limit);
        if (after.recycled > free_bytes)
            evicted = evict(pool, free_bytes);
    }
    pthread_mutex_unlock(&pool->lock);
    unmap_arenas(evicted);
    if (!fits)
        return error ? refuse(pool, &before, bytes, error) : SF_LIMIT;
    sf_result result = pool->whole ? charge(pool->whole, account, bytes, error) : SF_OK;
    if (result != SF_OK)
        refund_one(pool, account, bytes);
    return result;
}

bool sf_pool_refused(const sf_error *error)
{
    return error->result == SF_LIMIT && strstr(error->message, REFUSAL LIMIT_NAME);
}

sf_result sf_pool_charge(sf_pool *pool, sf_account account, uint64_t bytes, sf_error *error)
{
    return charge(pool, account, bytes, error);
}

bool sf_pool_charge_optional(sf_pool *pool, uint64_t bytes)
{
    return charge(pool, SF_BUFFERS, bytes, NULL) == SF_OK;
}

void sf_pool_refund(sf_pool *pool, sf_account account, uint64_t bytes)
{
    for (; pool; pool = pool->whole)
        refund_one(pool, account, bytes);
}

uint64_t sf_pool_headroom(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    return headroom_of(&usage);
}

sf_pool *sf_pool_new_budget(sf_pool *whole, const char *name, uint64_t limit)
{
    sf_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (sf_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .usage.limit = limit, .whole = whole};
    snprintf(pool->name, sizeof pool->name, "%s", name);
    return pool;
}

sf_pool *sf_pool_new(uint64_t limit, uint64_t recycle_limit)
{
    sf_pool *pool = sf_pool_new_budget(NULL, LIMIT_NAME, limit);
    if (pool)
        pool->usage.recycle_limit = recycle_limit;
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

uint64_t sf_pool_room(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    uint64_t room = usage.limit - sf_min(held_in(&usage), usage.limit);
    return pool->whole ? sf_min(room, sf_pool_room(pool->whole)) : room;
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

sf_result sf_arena_list_allocate(sf_arena_list *arena_list, size_t bytes, void **memory,
                                 sf_error *error)
{
    bytes = sf_round_up(bytes, SF_CACHE_LINE);
    sf_arena *arena = arena_list->arenas;
    if (!arena || arena->size - arena->used < bytes) {
        sf_arena_list_finish(arena_list);
        arena = take_arena(arena_list->pool, bytes);
        if (!arena)
            return sf_fail_errno(error, "cannot map an arena for %zu bytes", bytes);
        arena->next = arena_list->arenas;
        arena_list->arenas = arena;
    }
    size_t resident = sf_round_up(arena->used + bytes, SF_HUGE_PAGE);
    if (resident > arena->resident) {
        SF_TRY(charge(arena_list->pool, SF_PASSES, resident - arena->resident, error));
        if (arena->is_finished)
            madvise(arena->base, arena->size, MADV_HUGEPAGE);
        arena->is_finished = false;
        arena->resident = resident;
    }
    *memory = arena->base + arena->used;
    arena->used += bytes;
    arena_list->bytes += bytes;
    return SF_OK;
}

void sf_arena_list_finish(sf_arena_list *arena_list)
{
    sf_arena *arena = arena_list->arenas;
    size_t needed = arena ? sf_round_up(arena->used, (size_t)sysconf(_SC_PAGESIZE)) : 0;
    if (arena && needed < arena->resident) {
        /* khugepaged would fill the last huge page up again. */
        madvise(arena->base + needed, arena->size - needed, MADV_NOHUGEPAGE);
        madvise(arena->base + needed, arena->resident - needed, MADV_DONTNEED);
        sf_pool_refund(arena_list->pool, SF_PASSES, arena->resident - needed);
        arena->resident = needed;
        arena->is_finished = true;
    }
}

void sf_arena_list_free(sf_arena_list *arena_list)
{
    sf_pool *pool = arena_list->pool;
    pthread_mutex_lock(&pool->lock);
    for (sf_arena *arena; (arena = arena_list->arenas);) {
        arena_list->arenas = arena->next;
        sf_arena **link = &pool->recycled;
        while (*link && (*link)->resident > arena->resident)
            link = &(*link)->next;
        arena->next = *link;
        *link = arena;
        pool->usage.passes -= arena->resident;
        pool->usage.recycled += arena->resident;
    }
    pthread_mutex_unlock(&pool->lock);
    arena_list->bytes = 0;
    sf_pool_trim(pool, UINT64_MAX);
}
