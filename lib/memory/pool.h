/* The daemon's memory: arenas for blocks, and the account of all that counts against the limit.
 * Touching a fresh page costs about as much as parsing into it, so freed arenas are kept for the
 * next load, up to the recycle limit. All functions of the pool are thread-safe. */
#pragma once

#include "base/error.h"

typedef struct sf_pool sf_pool;
typedef struct sf_arena sf_arena;

typedef struct {
    uint64_t limit, recycle_limit;
    uint64_t passes, rings, streams, tables, recycled, buffers, files;
} sf_pool_usage;

sf_pool *sf_pool_new(uint64_t limit, uint64_t recycle_limit);

/* A part of `whole`, which outlives it, with a limit of its own. What is charged to it counts
 * against both; it has no arenas. Its refusals say "... more would pass `name` (limit)". */
sf_pool *sf_pool_new_budget(sf_pool *whole, const char *name, uint64_t limit);
void sf_pool_free(sf_pool *pool);
sf_pool_usage sf_pool_get_usage(sf_pool *pool);

/* What is free below its limit, and below that of any pool that it is part of. */
uint64_t sf_pool_room(sf_pool *pool);

/* Cheap; sf_pool_trim applies a lower recycle limit. */
void sf_pool_set_limits(sf_pool *pool, uint64_t limit, uint64_t recycle_limit);

/* Gives recycled arenas to the system until at most `keep` bytes, and the recycle limit, remain. */
void sf_pool_trim(sf_pool *pool, uint64_t keep);

/* Memory that lies outside the arenas. Readers need rings and streams to go on, so a load leaves
 * some of the limit free for those to grow into. */
typedef enum {
    SF_RINGS,
    SF_STREAMS,
    SF_TABLES,
    SF_PASSES,
    SF_BUFFERS, /* of work in progress; the headroom is theirs, and then what the limit has free */
    SF_FILES,   /* lists of them, with their counts */
} sf_account;

/* How far buffers may pass the limit, so that a pass which only just fits can still be parsed: a
 * sixteenth of it and 16 MiB. */
uint64_t sf_pool_headroom(sf_pool *pool);

sf_result sf_pool_charge(sf_pool *pool, sf_account account, uint64_t bytes, sf_error *error);

/* For buffers that only add speed. They come out of the headroom alone. */
bool sf_pool_charge_optional(sf_pool *pool, uint64_t bytes);
void sf_pool_refund(sf_pool *pool, sf_account account, uint64_t bytes);

/* Whether a failure came from the memory limit. */
bool sf_pool_refused(const sf_error *error);

/* The arenas that one thread fills for one pass, with no lock between arenas. All is freed at
 * once. Start one as {pool}. */
typedef struct {
    sf_pool *pool;
    sf_arena *arenas; /* the newest first */
    uint64_t bytes;   /* handed out */
} sf_arena_list;

/* Aligned to a cache line. */
sf_result sf_arena_list_allocate(sf_arena_list *arena_list, size_t bytes, void **memory,
                                 sf_error *error);

/* Gives back what the newest arena has not used. */
void sf_arena_list_finish(sf_arena_list *arena_list);
void sf_arena_list_free(sf_arena_list *arena_list);
