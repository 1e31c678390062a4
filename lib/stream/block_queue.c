#include "stream/block_queue.h"

#include <stdlib.h>
#include <string.h>

typedef struct sf_block_allocation {
    size_t capacity; /* with this header */
    struct sf_block_allocation *next;
    _Alignas(SF_CACHE_LINE) char block[];
} sf_block_allocation;

static sf_block_allocation *pop_spare(sf_block_queue *block_queue)
{
    sf_block_allocation *allocation = block_queue->spare;
    block_queue->spare = allocation->next;
    return allocation;
}

static void free_parcel(sf_block_queue *block_queue, sf_block_allocation *allocation)
{
    sf_pool_refund(block_queue->pool, SF_STREAMS, allocation->capacity);
    free(allocation);
}

/* Spares of the wrong size are freed on the way, so the total never passes what was once in use. */
sf_result sf_block_queue_allocate(sf_block_queue *block_queue, size_t bytes, void **memory,
                                  sf_error *error)
{
    bytes += sizeof(sf_block_allocation);
    while (block_queue->spare) {
        sf_block_allocation *allocation = pop_spare(block_queue);
        if (allocation->capacity >= bytes && allocation->capacity - bytes <= bytes / 4) {
            *memory = allocation->block;
            return SF_OK;
        }
        free_parcel(block_queue, allocation);
    }
    size_t capacity = sf_round_up(bytes + bytes / 16, SF_CACHE_LINE); /* to fit the next one too */
    SF_TRY(sf_pool_charge(block_queue->pool, SF_STREAMS, capacity, error));
    sf_block_allocation *allocation = aligned_alloc(SF_CACHE_LINE, capacity);
    if (!allocation) {
        sf_pool_refund(block_queue->pool, SF_STREAMS, capacity);
        return sf_fail_memory(error);
    }
    allocation->capacity = capacity;
    *memory = allocation->block;
    return SF_OK;
}

void sf_block_queue_recycle(sf_block_queue *block_queue, const sf_block *block)
{
    sf_block_allocation *allocation = SF_CONTAINER_OF(block, sf_block_allocation, block);
    allocation->next = block_queue->spare;
    block_queue->spare = allocation;
}

bool sf_block_queue_push(sf_block_queue *block_queue, const sf_block *block)
{
    if (!sf_vec_reserve(&block_queue->starts, 1) || !sf_vec_push(&block_queue->blocks, block))
        return false;
    block_queue->starts.at[block_queue->starts.count++] = block_queue->end;
    block_queue->end.records += block->records;
    block_queue->end.bytes += block->bytes;
    return true;
}

size_t sf_block_queue_rank(const sf_block_queue *block_queue, uint64_t record)
{
    size_t low = 0, high = block_queue->starts.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (block_queue->starts.at[middle].records < record)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t sf_block_queue_bytes_from(const sf_block_queue *block_queue, uint64_t record)
{
    size_t first = sf_block_queue_rank(block_queue, record);
    return first < block_queue->starts.count
               ? block_queue->end.bytes - block_queue->starts.at[first].bytes
               : 0;
}

void sf_block_queue_trim(sf_block_queue *block_queue, uint64_t record)
{
    const sf_block **blocks = block_queue->blocks.at;
    sf_mark *starts = block_queue->starts.at;
    size_t gone = 0;
    while (gone < block_queue->blocks.count &&
           starts[gone].records + blocks[gone]->records <= record)
        sf_block_queue_recycle(block_queue, blocks[gone++]);
    if (gone == 0)
        return;
    block_queue->starts.count = block_queue->blocks.count -= gone;
    memmove(blocks, blocks + gone, block_queue->blocks.count * sizeof(sf_block *));
    memmove(starts, starts + gone, block_queue->starts.count * sizeof *starts);
}

void sf_block_queue_free_spare(sf_block_queue *block_queue)
{
    while (block_queue->spare)
        free_parcel(block_queue, pop_spare(block_queue));
}

void sf_block_queue_free(sf_block_queue *block_queue)
{
    sf_block_queue_trim(block_queue, UINT64_MAX);
    sf_block_queue_free_spare(block_queue);
    free(block_queue->blocks.at);
    free(block_queue->starts.at);
}
