#include "pass/assembly.h"

#include <stdlib.h>

static void drop_block(sf_assembly *assembly, const sf_block *block)
{
    if (block) {
        assembly->bytes -= block->bytes;
        assembly->sink->drop(assembly->sink, block);
    }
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

bool sf_assembly_add(sf_assembly *assembly, size_t file, sf_piece *piece)
{
    sf_part *part = &assembly->parts[file];
    sf_piece **link = &part->early, *kept = malloc(sizeof *kept);
    assembly->bytes += piece->block ? piece->block->bytes : 0;
    if (!kept) {
        drop_piece(assembly, piece);
        return false;
    }
    while (*link && (*link)->number < piece->number)
        link = &(*link)->next;
    *kept = *piece;
    kept->next = *link;
    *link = kept;

    for (sf_piece *next; (next = part->early) && next->number == part->settled; part->settled++) {
        if (next->number >= part->struck) {
            if (!sf_vec_reserve(&part->blocks, 1) ||
                !sf_ledger_add(&assembly->sink->ledger, file, &next->tally))
                return false;
            if (next->block)
                part->blocks.at[part->blocks.count++] = next->block;
            next->block = NULL;
        }
        drop_earliest(assembly, part);
    }
    return true;
}

void sf_assembly_strike(sf_assembly *assembly, size_t file, uint64_t pieces)
{
    assembly->parts[file].struck = pieces;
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
            uint32_t bytes = part->blocks.at[i]->bytes;
            if (!sink->take(sink, part->blocks.at[i]))
                return false;
            assembly->bytes -= bytes;
            part->blocks.at[i] = NULL;
        }
        part->blocks.count = 0;
        if (!part->complete)
            break;
    }
    return true;
}

void sf_assembly_free(sf_assembly *assembly)
{
    for (size_t i = 0; assembly->parts && i < assembly->sink->ledger.files->list.count; i++) {
        sf_part *part = &assembly->parts[i];
        while (part->early)
            drop_earliest(assembly, part);
        drop_settled(assembly, part);
        free(part->blocks.at);
    }
    free(assembly->parts);
    assembly->parts = NULL;
}
