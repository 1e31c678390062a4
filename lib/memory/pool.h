/* The daemon's memory: accounts of all that counts against the limit, and a free list of arenas.
 * Touching a fresh page costs about as much as parsing into it, so freed arenas are kept for the
 * next load, up to the recycle limit. All functions of the pool are thread-safe. */
#pragma once

#include <sys/queue.h>

#include "base/error.h"

typedef struct sf_pool sf_pool;

typedef struct {
    uint64_t limit, recycle_limit;
    uint64_t passes, rings, streams, tables, recycled, buffers, files, decoders;
} sf_pool_usage;

sf_pool *sf_pool_new(uint64_t limit, uint64_t recycle_limit);

/* A child pool with a limit of its own and no arenas. A charge counts against both the budget and
 * `parent`, which must outlive it. Its refusals say "... more would pass `name` (limit)". */
sf_pool *sf_pool_new_budget(sf_pool *parent, const char *name, uint64_t limit);
void sf_pool_free(sf_pool *pool);
sf_pool_usage sf_pool_get_usage(sf_pool *pool);

/* The bytes free below the pool's limit and its parents'. */
uint64_t sf_pool_room(sf_pool *pool);

/* Cheap; sf_pool_trim applies a lower recycle limit. */
void sf_pool_set_limits(sf_pool *pool, uint64_t limit, uint64_t recycle_limit);

/* Gives recycled arenas to the system until at most `keep` bytes, and the recycle limit, remain. */
void sf_pool_trim(sf_pool *pool, uint64_t keep);

/* Before the pool refuses a charge it calls `reclaim`, with no lock held, for as long as that frees
 * some memory and says so. Set it while no other thread uses the pool. */
void sf_pool_set_reclaimer(sf_pool *pool, bool (*reclaim)(void *context), void *context);

/* What memory is charged for. Readers need rings and streams to go on, so a charge to SF_PASSES
 * must leave some of the limit free for those to grow into. */
typedef enum {
    SF_RINGS,
    SF_STREAMS,
    SF_TABLES,
    SF_PASSES,
    SF_BUFFERS, /* of work in progress: from the headroom first, then from the limit */
    SF_FILES,   /* file lists and per-file statistics */
    SF_DECODERS,
} sf_account;

/* How far buffers may pass the limit, so that a pass which only just fits can still be parsed: a
 * sixteenth of the limit plus 16 MiB. */
uint64_t sf_pool_headroom(sf_pool *pool);

sf_result sf_pool_charge(sf_pool *pool, sf_account account, uint64_t bytes, sf_error *error);

/* For buffers that only add speed. They come out of the headroom alone. */
bool sf_pool_charge_optional(sf_pool *pool, uint64_t bytes);
void sf_pool_refund(sf_pool *pool, sf_account account, uint64_t bytes);

/* Whether a failure is a refusal by the memory limit itself, and not by a budget or another limit.
 * sf_error is public and has only SF_LIMIT for all of them, so this looks for the pool's own words,
 * which survive copies and sf_error_within. */
bool sf_pool_refused(const sf_error *error);

/* ---- Arenas, for memory/arena_list.h ---- */

/* Only the resident part of an arena is charged, to SF_PASSES, so a small pass is cheap. */
typedef struct sf_arena {
    SLIST_ENTRY(sf_arena) link;
    char *base;
    size_t size, resident, used;
    bool is_trimmed; /* the unused end has gone back to the system */
} sf_arena;

typedef SLIST_HEAD(, sf_arena) sf_arenas;

/* An unused arena of at least `bytes`, recycled if possible. NULL with errno on failure. */
sf_arena *sf_pool_take_arena(sf_pool *pool, size_t bytes);

/* Empties `arenas` into the pool. */
void sf_pool_recycle(sf_pool *pool, sf_arenas *arenas);
