#include "load/reorder_buffer.h"

#include <stdlib.h>

static void drop_block(sf_reorder_buffer *reorder, sf_sized_block block)
{
    reorder->bytes -= block.bytes;
    if (block.at)
        reorder->sink->drop(reorder->sink, block.at);
}

static void drop_settled(sf_reorder_buffer *reorder, sf_file_queue *part)
{
    while (part->blocks.count)
        drop_block(reorder, part->blocks.at[--part->blocks.count]);
}

static void drop_parsed(sf_reorder_buffer *reorder, sf_chunk_result *parsed)
{
    drop_block(reorder, parsed->block);
    sf_parse_stats_free(&parsed->stats);
}

static void drop_earliest(sf_reorder_buffer *reorder, sf_file_queue *part)
{
    sf_chunk_result *parsed = part->early;
    part->early = parsed->next;
    drop_parsed(reorder, parsed);
    free(parsed);
}

static sf_result settle(sf_reorder_buffer *reorder, size_t file, sf_chunk_result *parsed,
                        sf_error *error)
{
    sf_file_queue *part = &reorder->parts[file];
    if (!sf_vec_reserve(&part->blocks, 1))
        return sf_fail_memory(error);
    SF_TRY(sf_load_stats_add(&reorder->sink->load_stats, file, &parsed->stats, error));
    if (parsed->block.at)
        part->blocks.at[part->blocks.count++] = parsed->block;
    parsed->block = (sf_sized_block){0};
    return SF_OK;
}

sf_result sf_reorder_buffer_add(sf_reorder_buffer *reorder, size_t file, sf_chunk_result *parsed,
                                sf_error *error)
{
    sf_file_queue *part = &reorder->parts[file];
    sf_chunk_result **link = &part->early, *kept = malloc(sizeof *kept);
    reorder->bytes += parsed->block.bytes;
    if (!kept) {
        drop_parsed(reorder, parsed);
        return sf_fail_memory(error);
    }
    while (*link && (*link)->number <= parsed->number)
        link = &(*link)->next;
    *kept = *parsed;
    kept->next = *link;
    *link = kept;

    for (sf_chunk_result *next; (next = part->early) && next->number == part->settled;) {
        if (next->number >= part->discarded)
            SF_TRY(settle(reorder, file, next, error));
        part->settled += !next->has_sequel;
        drop_earliest(reorder, part);
    }
    return SF_OK;
}

void sf_reorder_buffer_discard(sf_reorder_buffer *reorder, size_t file, uint64_t chunks)
{
    reorder->parts[file].discarded = chunks;
    drop_settled(reorder, &reorder->parts[file]);
    sf_load_stats_discard(&reorder->sink->load_stats, file);
}

bool sf_reorder_buffer_deliver(sf_reorder_buffer *reorder, size_t stop)
{
    sf_sink *sink = reorder->sink;
    for (size_t *file = &sink->load_stats.first_unread; *file < stop; ++*file) {
        sf_file_queue *part = &reorder->parts[*file];
        if (!part->complete && !sink->streaming)
            break;
        for (size_t i = 0; i < part->blocks.count; i++) {
            if (!sink->take(sink, part->blocks.at[i].at))
                return false;
            reorder->bytes -= part->blocks.at[i].bytes;
            part->blocks.at[i] = (sf_sized_block){0};
        }
        part->blocks.count = 0;
        if (!part->complete)
            break;
        free(part->blocks.at);
        part->blocks.at = NULL;
    }
    return true;
}

void sf_reorder_buffer_free(sf_reorder_buffer *reorder)
{
    for (size_t i = 0; reorder->parts && i < reorder->sink->load_stats.files_opened; i++) {
        sf_file_queue *part = &reorder->parts[i];
        while (part->early)
            drop_earliest(reorder, part);
        drop_settled(reorder, part);
        free(part->blocks.at);
    }
    free(reorder->parts);
    reorder->parts = NULL;
}
