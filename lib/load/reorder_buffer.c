#include "load/reorder_buffer.h"

#include <stdlib.h>

static void drop_block(sf_reorder_buffer *reorder, sf_sized_block block)
{
    reorder->bytes -= block.bytes;
    if (block.at)
        reorder->sink->drop(reorder->sink, block.at);
}

static void drop_committed(sf_reorder_buffer *reorder, sf_file_queue *queue)
{
    while (queue->blocks.count)
        drop_block(reorder, queue->blocks.at[--queue->blocks.count]);
}

static void drop_result(sf_reorder_buffer *reorder, sf_chunk_result *result)
{
    drop_block(reorder, result->block);
    sf_parse_stats_free(&result->stats);
}

static void drop_earliest(sf_reorder_buffer *reorder, sf_file_queue *queue)
{
    sf_chunk_result *result = SLIST_FIRST(&queue->early);
    SLIST_REMOVE_HEAD(&queue->early, link);
    drop_result(reorder, result);
    free(result);
}

static sf_result commit(sf_reorder_buffer *reorder, size_t file, sf_chunk_result *result,
                        sf_error *error)
{
    sf_file_queue *queue = &reorder->queues[file];
    if (!sf_vec_reserve(&queue->blocks, 1))
        return sf_fail_memory(error);
    SF_TRY(sf_load_stats_add(&reorder->sink->load_stats, file, &result->stats, error));
    if (result->block.at)
        queue->blocks.at[queue->blocks.count++] = result->block;
    result->block = (sf_sized_block){0};
    return SF_OK;
}

/* Stable, since one chunk's results have the same number. */
static void insert_sorted(sf_file_queue *queue, sf_chunk_result *result)
{
    sf_chunk_result *before = NULL;
    for (sf_chunk_result *each = SLIST_FIRST(&queue->early); each && each->number <= result->number;
         each = SLIST_NEXT(each, link))
        before = each;
    if (before)
        SLIST_INSERT_AFTER(before, result, link);
    else
        SLIST_INSERT_HEAD(&queue->early, result, link);
}

sf_result sf_reorder_buffer_add(sf_reorder_buffer *reorder, size_t file, sf_chunk_result *result,
                                sf_error *error)
{
    sf_file_queue *queue = &reorder->queues[file];
    sf_chunk_result *kept = malloc(sizeof *kept);
    reorder->bytes += result->block.bytes;
    if (!kept) {
        drop_result(reorder, result);
        return sf_fail_memory(error);
    }
    *kept = *result;
    insert_sorted(queue, kept);

    for (sf_chunk_result *next;
         (next = SLIST_FIRST(&queue->early)) && next->number == queue->committed;) {
        if (next->number >= queue->discarded)
            SF_TRY(commit(reorder, file, next, error));
        queue->committed += !next->has_more;
        drop_earliest(reorder, queue);
    }
    return SF_OK;
}

void sf_reorder_buffer_discard(sf_reorder_buffer *reorder, size_t file, uint64_t chunks)
{
    reorder->queues[file].discarded = chunks;
    drop_committed(reorder, &reorder->queues[file]);
    sf_load_stats_discard(&reorder->sink->load_stats, file);
}

bool sf_reorder_buffer_deliver(sf_reorder_buffer *reorder, size_t stop)
{
    sf_sink *sink = reorder->sink;
    for (size_t *file = &sink->load_stats.first_unread; *file < stop; ++*file) {
        sf_file_queue *queue = &reorder->queues[*file];
        if (!queue->complete && !sink->streaming)
            break;
        for (size_t i = 0; i < queue->blocks.count; i++) {
            if (!sink->take(sink, queue->blocks.at[i].at))
                return false;
            reorder->bytes -= queue->blocks.at[i].bytes;
            queue->blocks.at[i] = (sf_sized_block){0};
        }
        queue->blocks.count = 0;
        if (!queue->complete)
            break;
        free(queue->blocks.at);
        queue->blocks.at = NULL;
        if (sink->end_file && !queue->is_skipped && !sink->end_file(sink, *file))
            return false;
    }
    return true;
}

void sf_reorder_buffer_free(sf_reorder_buffer *reorder)
{
    for (size_t i = 0; reorder->queues && i < reorder->sink->load_stats.files_opened; i++) {
        sf_file_queue *queue = &reorder->queues[i];
        while (!SLIST_EMPTY(&queue->early))
            drop_earliest(reorder, queue);
        drop_committed(reorder, queue);
        free(queue->blocks.at);
    }
    free(reorder->queues);
    reorder->queues = NULL;
}
