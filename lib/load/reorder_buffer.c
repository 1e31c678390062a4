#include "load/reorder_buffer.h"

#include <stdlib.h>

static void drop_block(sf_assembly *assembly, sf_sized_block block)
{
    assembly->bytes -= block.bytes;
    if (block.at)
        assembly->sink->drop(assembly->sink, block.at);
}

static void drop_settled(sf_assembly *assembly, sf_part *part)
{
    while (part->blocks.count)
        drop_block(assembly, part->blocks.at[--part->blocks.count]);
}

static void drop_piece(sf_assembly *assembly, sf_piece *piece)
{
    drop_block(assembly, piece->block);
    sf_tally_free(&piece->tally);
}

static void drop_earliest(sf_assembly *assembly, sf_part *part)
{
    sf_piece *piece = part->early;
    part->early = piece->next;
    drop_piece(assembly, piece);
    free(piece);
}

static sf_result settle(sf_assembly *assembly, size_t file, sf_piece *piece, sf_error *error)
{
    sf_part *part = &assembly->parts[file];
    if (!sf_vec_reserve(&part->blocks, 1))
        return sf_fail_memory(error);
    SF_TRY(sf_ledger_add(&assembly->sink->ledger, file, &piece->tally, error));
    if (piece->block.at)
        part->blocks.at[part->blocks.count++] = piece->block;
    piece->block = (sf_sized_block){0};
    return SF_OK;
}

sf_result sf_assembly_add(sf_assembly *assembly, size_t file, sf_piece *piece, sf_error *error)
{
    sf_part *part = &assembly->parts[file];
    sf_piece **link = &part->early, *kept = malloc(sizeof *kept);
    assembly->bytes += piece->block.bytes;
    if (!kept) {
        drop_piece(assembly, piece);
        return sf_fail_memory(error);
    }
    while (*link && (*link)->number <= piece->number)
        link = &(*link)->next;
    *kept = *piece;
    kept->next = *link;
    *link = kept;

    for (sf_piece *next; (next = part->early) && next->number == part->settled;) {
        if (next->number >= part->struck)
            SF_TRY(settle(assembly, file, next, error));
        part->settled += !next->has_sequel;
        drop_earliest(assembly, part);
    }
    return SF_OK;
}

void sf_assembly_strike(sf_assembly *assembly, size_t file, uint64_t chunks)
{
    assembly->parts[file].struck = chunks;
    drop_settled(assembly, &assembly->parts[file]);
    sf_ledger_strike(&assembly->sink->ledger, file);
}

bool sf_assembly_deliver(sf_assembly *assembly, size_t stop)
{
    sf_sink *sink = assembly->sink;
    for (size_t *file = &sink->ledger.first_unread; *file < stop; ++*file) {
        sf_part *part = &assembly->parts[*file];
        if (!part->complete && !sink->eager)
            break;
        for (size_t i = 0; i < part->blocks.count; i++) {
            if (!sink->take(sink, part->blocks.at[i].at))
                return false;
            assembly->bytes -= part->blocks.at[i].bytes;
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

void sf_assembly_free(sf_assembly *assembly)
{
    for (size_t i = 0; assembly->parts && i < assembly->sink->ledger.files_opened; i++) {
        sf_part *part = &assembly->parts[i];
        while (part->early)
            drop_earliest(assembly, part);
        drop_settled(assembly, part);
        free(part->blocks.at);
    }
    free(assembly->parts);
    assembly->parts = NULL;
}
