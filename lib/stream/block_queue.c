#include "stream/block_queue.h"

#include <stdlib.h>
#include <string.h>

typedef struct sf_parcel {
    size_t capacity; /* with this header */
    struct sf_parcel *next;
    _Alignas(SF_CACHE_LINE) char block[];
} sf_parcel;

static sf_parcel *pop_spare(sf_backlog *backlog)
{
    sf_parcel *parcel = backlog->spare;
    backlog->spare = parcel->next;
    return parcel;
}

static void free_parcel(sf_backlog *backlog, sf_parcel *parcel)
{
    sf_pool_refund(backlog->pool, SF_STREAMS, parcel->capacity);
    free(parcel);
}

/* Spares of the wrong size are freed on the way, so the total never passes what was once in use. */
sf_result sf_backlog_allocate(sf_backlog *backlog, size_t bytes, void **memory, sf_error *error)
{
    bytes += sizeof(sf_parcel);
    while (backlog->spare) {
        sf_parcel *parcel = pop_spare(backlog);
        if (parcel->capacity >= bytes && parcel->capacity - bytes <= bytes / 4) {
            *memory = parcel->block;
            return SF_OK;
        }
        free_parcel(backlog, parcel);
    }
    size_t capacity = sf_round_up(bytes + bytes / 16, SF_CACHE_LINE); /* to fit the next one too */
    SF_TRY(sf_pool_charge(backlog->pool, SF_STREAMS, capacity, error));
    sf_parcel *parcel = aligned_alloc(SF_CACHE_LINE, capacity);
    if (!parcel) {
        sf_pool_refund(backlog->pool, SF_STREAMS, capacity);
        return sf_fail_memory(error);
    }
    parcel->capacity = capacity;
    *memory = parcel->block;
    return SF_OK;
}

void sf_backlog_recycle(sf_backlog *backlog, const sf_block *block)
{
    sf_parcel *parcel = SF_OWNER(block, sf_parcel, block);
    parcel->next = backlog->spare;
    backlog->spare = parcel;
}

bool sf_backlog_push(sf_backlog *backlog, const sf_block *block)
{
    if (!sf_vec_reserve(&backlog->starts, 1) || !sf_vec_push(&backlog->blocks, block))
        return false;
    backlog->starts.at[backlog->starts.count++] = backlog->end;
    backlog->end.records += block->records;
    backlog->end.bytes += block->bytes;
    return true;
}

size_t sf_backlog_rank(const sf_backlog *backlog, uint64_t record)
{
    size_t low = 0, high = backlog->starts.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (backlog->starts.at[middle].records < record)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t sf_backlog_bytes_from(const sf_backlog *backlog, uint64_t record)
{
    size_t first = sf_backlog_rank(backlog, record);
    return first < backlog->starts.count ? backlog->end.bytes - backlog->starts.at[first].bytes : 0;
}

void sf_backlog_trim(sf_backlog *backlog, uint64_t record)
{
    const sf_block **blocks = backlog->blocks.at;
    sf_mark *starts = backlog->starts.at;
    size_t gone = 0;
    while (gone < backlog->blocks.count && starts[gone].records + blocks[gone]->records <= record)
        sf_backlog_recycle(backlog, blocks[gone++]);
    if (gone == 0)
        return;
    backlog->starts.count = backlog->blocks.count -= gone;
    memmove(blocks, blocks + gone, backlog->blocks.count * sizeof(sf_block *));
    memmove(starts, starts + gone, backlog->starts.count * sizeof *starts);
}

void sf_backlog_free_spare(sf_backlog *backlog)
{
    while (backlog->spare)
        free_parcel(backlog, pop_spare(backlog));
}

void sf_backlog_free(sf_backlog *backlog)
{
    sf_backlog_trim(backlog, UINT64_MAX);
    sf_backlog_free_spare(backlog);
    free(backlog->blocks.at);
    free(backlog->starts.at);
}
