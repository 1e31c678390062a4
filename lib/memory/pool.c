#include "memory/pool.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "memory/pages.h"

#define ARENA_BYTES (64 * SF_MIB)
#define LEAST_HEADROOM (16 * SF_MIB)
#define REFUSAL " more would pass "
#define LIMIT_NAME "memory_limit"

struct sf_pool {
    pthread_mutex_t lock;
    sf_pool_usage usage;
    sf_arenas recycled; /* sorted by resident bytes, descending */
    sf_pool *parent;    /* NULL unless this pool is a budget */
    bool (*reclaim)(void *context);
    void *reclaim_context;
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

static void unmap_arenas(sf_arenas arenas)
{
    for (sf_arena *arena; (arena = SLIST_FIRST(&arenas));) {
        SLIST_REMOVE_HEAD(&arenas, link);
        munmap(arena->base, arena->size);
        free(arena);
    }
}

/* Under the lock. Returns the recycled arenas beyond `keep` bytes, to unmap after unlocking. */
static sf_arenas evict(sf_pool *pool, uint64_t keep)
{
    sf_arenas evicted = {0};
    uint64_t kept = 0;
    for (sf_arena *arena = SLIST_FIRST(&pool->recycled), *next; arena; arena = next) {
        next = SLIST_NEXT(arena, link);
        if (arena->resident && kept + arena->resident <= keep) {
            kept += arena->resident;
        } else {
            SLIST_REMOVE(&pool->recycled, arena, sf_arena, link);
            SLIST_INSERT_HEAD(&evicted, arena, link);
        }
    }
    pool->usage.recycled = kept;
    return evicted;
}

static uint64_t *balance(sf_pool_usage *usage, sf_account account)
{
    return (uint64_t *[]){&usage->rings,   &usage->streams, &usage->tables,  &usage->passes,
                          &usage->buffers, &usage->files,   &usage->decoders}[account];
}

static uint64_t headroom_of(const sf_pool_usage *usage)
{
    return usage->limit / 16 + LEAST_HEADROOM;
}

/* What counts against the limit. */
static uint64_t held_in(const sf_pool_usage *usage)
{
    uint64_t excess = usage->buffers - sf_min(usage->buffers, headroom_of(usage));
    return usage->passes + usage->tables + usage->rings + usage->streams + usage->files +
           usage->decoders + excess;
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
    char decoders[48] = "";
    if (usage->decoders)
        snprintf(decoders, sizeof decoders, ", decoders %s", sf_format_size(usage->decoders).text);
    return sf_fail(error, SF_LIMIT,
                   "%s" REFUSAL "%s (%s): passes hold %s, tables %s, rings %s, streams %s%s and "
                   "buffers %s",
                   sf_format_size(bytes).text, pool->name, sf_format_size(usage->limit).text,
                   sf_format_size(usage->passes).text, sf_format_size(usage->tables).text,
                   sf_format_size(usage->rings).text, sf_format_size(usage->streams).text, decoders,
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
    sf_arenas evicted = {0};
    if (fits) {
        pool->usage = after;
        uint64_t free_bytes = after.limit - sf_min(held_in(&after), after.limit);
        if (after.recycled > free_bytes)
            evicted = evict(pool, free_bytes);
    }
    pthread_mutex_unlock(&pool->lock);
    unmap_arenas(evicted);
    if (!fits && error && pool->reclaim && pool->reclaim(pool->reclaim_context))
        return charge(pool, account, bytes, error);
    if (!fits)
        return error ? refuse(pool, &before, bytes, error) : SF_LIMIT;
    sf_result result = pool->parent ? charge(pool->parent, account, bytes, error) : SF_OK;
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
    for (; pool; pool = pool->parent)
        refund_one(pool, account, bytes);
}

uint64_t sf_pool_headroom(sf_pool *pool)
{
    sf_pool_usage usage = sf_pool_get_usage(pool);
    return headroom_of(&usage);
}

sf_pool *sf_pool_new_budget(sf_pool *parent, const char *name, uint64_t limit)
{
    sf_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (sf_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .usage.limit = limit, .parent = parent};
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
    return pool->parent ? sf_min(room, sf_pool_room(pool->parent)) : room;
}

void sf_pool_set_limits(sf_pool *pool, uint64_t limit, uint64_t recycle_limit)
{
    pthread_mutex_lock(&pool->lock);
    pool->usage.limit = limit;
    pool->usage.recycle_limit = recycle_limit;
    pthread_mutex_unlock(&pool->lock);
}

void sf_pool_set_reclaimer(sf_pool *pool, bool (*reclaim)(void *context), void *context)
{
    pool->reclaim = reclaim;
    pool->reclaim_context = context;
}

void sf_pool_trim(sf_pool *pool, uint64_t keep)
{
    pthread_mutex_lock(&pool->lock);
    sf_arenas evicted = evict(pool, sf_min(keep, pool->usage.recycle_limit));
    pthread_mutex_unlock(&pool->lock);
    unmap_arenas(evicted);
}

sf_arena *sf_pool_take_arena(sf_pool *pool, size_t bytes)
{
    pthread_mutex_lock(&pool->lock);
    sf_arena *arena = SLIST_FIRST(&pool->recycled);
    bool fits = arena && arena->size >= bytes;
    if (fits) {
        SLIST_REMOVE_HEAD(&pool->recycled, link);
        pool->usage.recycled -= arena->resident;
        pool->usage.passes += arena->resident;
        arena->used = 0;
    }
    pthread_mutex_unlock(&pool->lock);
    return fits ? arena : map_arena(sf_max(ARENA_BYTES, sf_round_up(bytes, SF_HUGE_PAGE)));
}

static void insert_sorted(sf_arenas *arenas, sf_arena *arena)
{
    sf_arena *before = NULL;
    for (sf_arena *each = SLIST_FIRST(arenas); each && each->resident > arena->resident;
         each = SLIST_NEXT(each, link))
        before = each;
    if (before)
        SLIST_INSERT_AFTER(before, arena, link);
    else
        SLIST_INSERT_HEAD(arenas, arena, link);
}

void sf_pool_recycle(sf_pool *pool, sf_arenas *arenas)
{
    pthread_mutex_lock(&pool->lock);
    for (sf_arena *arena; (arena = SLIST_FIRST(arenas));) {
        SLIST_REMOVE_HEAD(arenas, link);
        insert_sorted(&pool->recycled, arena);
        pool->usage.passes -= arena->resident;
        pool->usage.recycled += arena->resident;
    }
    pthread_mutex_unlock(&pool->lock);
    sf_pool_trim(pool, UINT64_MAX);
}
