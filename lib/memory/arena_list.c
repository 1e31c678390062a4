#include "memory/arena_list.h"

#include <sys/mman.h>
#include <unistd.h>

#include "memory/pages.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; an older one refuses it, and takes the faults */
#endif

sf_result sf_arena_list_allocate(sf_arena_list *list, size_t bytes, void **memory, sf_error *error)
{
    bytes = sf_round_up(bytes, SF_CACHE_LINE);
    sf_arena *arena = SLIST_FIRST(&list->arenas);
    if (!arena || arena->size - arena->used < bytes) {
        sf_arena_list_trim(list);
        arena = sf_pool_take_arena(list->pool, bytes);
        if (!arena)
            return sf_fail_errno(error, "cannot map an arena for %zu bytes", bytes);
        SLIST_INSERT_HEAD(&list->arenas, arena, link);
    }
    size_t resident = sf_round_up(arena->used + bytes, SF_HUGE_PAGE);
    if (resident > arena->resident) {
        SF_TRY(sf_pool_charge(list->pool, SF_PASSES, resident - arena->resident, error));
        if (arena->is_trimmed)
            madvise(arena->base, arena->size, MADV_HUGEPAGE);
        /* Where there are no huge pages, one call is cheaper than 512 faults. */
        madvise(arena->base + arena->resident, resident - arena->resident, MADV_POPULATE_WRITE);
        arena->is_trimmed = false;
        arena->resident = resident;
    }
    *memory = arena->base + arena->used;
    arena->used += bytes;
    list->bytes += bytes;
    return SF_OK;
}

void sf_arena_list_trim(sf_arena_list *list)
{
    sf_arena *arena = SLIST_FIRST(&list->arenas);
    size_t needed = arena ? sf_round_up(arena->used, (size_t)sysconf(_SC_PAGESIZE)) : 0;
    if (arena && needed < arena->resident) {
        /* khugepaged would fill the last huge page up again. */
        madvise(arena->base + needed, arena->size - needed, MADV_NOHUGEPAGE);
        madvise(arena->base + needed, arena->resident - needed, MADV_DONTNEED);
        sf_pool_refund(list->pool, SF_PASSES, arena->resident - needed);
        arena->resident = needed;
        arena->is_trimmed = true;
    }
}

void sf_arena_list_free_unneeded(sf_arena_list *list, const void *const *needed, size_t count)
{
    sf_arenas unneeded = SLIST_HEAD_INITIALIZER(unneeded);
    for (sf_arena **place = &SLIST_FIRST(&list->arenas), *arena; (arena = *place);) {
        size_t i = 0;
        while (i < count && (uintptr_t)needed[i] - (uintptr_t)arena->base >= arena->size)
            i++;
        if (i < count) {
            place = &SLIST_NEXT(arena, link);
            continue;
        }
        *place = SLIST_NEXT(arena, link);
        list->bytes -= arena->used;
        SLIST_INSERT_HEAD(&unneeded, arena, link);
    }
    sf_pool_recycle(list->pool, &unneeded);
}

void sf_arena_list_free(sf_arena_list *list)
{
    sf_pool_recycle(list->pool, &list->arenas);
    list->bytes = 0;
}
