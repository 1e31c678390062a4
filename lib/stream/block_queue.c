#include "stream/block_queue.h"

#include <stdlib.h>
#include <string.h>

typedef struct sf_block_allocation {
    size_t capacity; /* with this header */
    SLIST_ENTRY(sf_block_allocation) link;
    _Alignas(SF_CACHE_LINE) char block[];
} sf_block_allocation;

static sf_block_allocation *pop_spare(sf_block_queue *queue)
{
    sf_block_allocation *allocation = SLIST_FIRST(&queue->spare);
    SLIST_REMOVE_HEAD(&queue->spare, link);
    return allocation;
}

static void free_allocation(sf_block_queue *queue, sf_block_allocation *allocation)
{
    sf_pool_refund(queue->pool, SF_STREAMS, allocation->capacity);
    free(allocation);
}

/* Spares of the wrong size are freed on the way, so the total never passes what was once in use. */
sf_result sf_block_queue_allocate(sf_block_queue *queue, size_t bytes, void **memory,
                                  sf_error *error)
{
    bytes += sizeof(sf_block_allocation);
    while (!SLIST_EMPTY(&queue->spare)) {
        sf_block_allocation *allocation = pop_spare(queue);
        if (allocation->capacity >= bytes && allocation->capacity - bytes <= bytes / 4) {
            *memory = allocation->block;
            return SF_OK;
        }
        free_allocation(queue, allocation);
    }
    size_t capacity = sf_round_up(bytes + bytes / 16, SF_CACHE_LINE); /* to fit the next one too */
    SF_TRY(sf_pool_charge(queue->pool, SF_STREAMS, capacity, error));
    sf_block_allocation *allocation = aligned_alloc(SF_CACHE_LINE, capacity);
    if (!allocation) {
        sf_pool_refund(queue->pool, SF_STREAMS, capacity);
        return sf_fail_memory(error);
    }
    allocation->capacity = capacity;
    *memory = allocation->block;
    return SF_OK;
}

void sf_block_queue_recycle(sf_block_queue *queue, const sf_block *block)
{
    sf_block_allocation *allocation = SF_CONTAINER_OF(block, sf_block_allocation, block);
    SLIST_INSERT_HEAD(&queue->spare, allocation, link);
}

bool sf_block_queue_push(sf_block_queue *queue, const sf_block *block)
{
    if (!sf_vec_reserve(&queue->starts, 1) || !sf_vec_push(&queue->blocks, block))
        return false;
    queue->starts.at[queue->starts.count++] = queue->end;
    queue->end.records += block->records;
    queue->end.bytes += block->bytes;
    return true;
}

size_t sf_block_queue_rank(const sf_block_queue *queue, uint64_t record)
{
    size_t low = 0, high = queue->starts.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (queue->starts.at[middle].records < record)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t sf_block_queue_bytes_from(const sf_block_queue *queue, uint64_t record)
{
    size_t first = sf_block_queue_rank(queue, record);
    return first < queue->starts.count ? queue->end.bytes - queue->starts.at[first].bytes : 0;
}

void sf_block_queue_trim(sf_block_queue *queue, uint64_t record)
{
    const sf_block **blocks = queue->blocks.at;
    sf_stream_offset *starts = queue->starts.at;
    size_t gone = 0;
    while (gone < queue->blocks.count && starts[gone].records + blocks[gone]->records <= record)
        sf_block_queue_recycle(queue, blocks[gone++]);
    if (gone == 0)
        return;
    queue->blocks.count -= gone;
    queue->starts.count -= gone;
    memmove(blocks, blocks + gone, queue->blocks.count * sizeof(sf_block *));
    memmove(starts, starts + gone, queue->starts.count * sizeof *starts);
}

void sf_block_queue_free_spare(sf_block_queue *queue)
{
    while (!SLIST_EMPTY(&queue->spare))
        free_allocation(queue, pop_spare(queue));
}

void sf_block_queue_free(sf_block_queue *queue)
{
    sf_block_queue_trim(queue, UINT64_MAX);
    sf_block_queue_free_spare(queue);
    free(queue->blocks.at);
    free(queue->starts.at);
}
