/* A bump allocator over a pool's arenas, for memory that is freed all at once. One thread at a
 * time uses a list. */
#pragma once

#include "memory/pool.h"

/* An empty list is {.pool = pool}. */
typedef struct {
    sf_pool *pool;
    sf_arenas arenas; /* the newest first */
    uint64_t bytes;   /* allocated */
} sf_arena_list;

/* The memory is aligned to a cache line. */
sf_result sf_arena_list_allocate(sf_arena_list *list, size_t bytes, void **memory, sf_error *error);

/* Gives the unused end of the newest arena back to the system. The list stays usable. */
void sf_arena_list_trim(sf_arena_list *list);

/* Frees the arenas in which none of the `count` allocations in `needed` lies. */
void sf_arena_list_free_unneeded(sf_arena_list *list, const void *const *needed, size_t count);

/* Leaves the list empty and usable. */
void sf_arena_list_free(sf_arena_list *list);
