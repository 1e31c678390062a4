#include "pass/assembly.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void drop_earliest(sf_assembly *file)
{
    sf_piece *piece = file->early;
    file->early = piece->next;
    free(piece->tally.bad.at);
    free(piece);
}

sf_result sf_assembly_add(sf_assembly *file, sf_piece *piece, sf_tally *tally, sf_error *error)
{
    sf_piece **link = &file->early, *kept = malloc(sizeof *kept);
    if (!kept) {
        free(piece->tally.bad.at);
        return sf_fail_memory(error);
    }
    while (*link && (*link)->number < piece->number)
        link = &(*link)->next;
    *kept = *piece;
    kept->next = *link;
    *link = kept;

    for (; file->early && file->early->number == file->settled; file->settled++) {
        const sf_piece *next = file->early;
        if (!sf_tally_append(tally, &next->tally) ||
            (next->block && !sf_vec_push(&file->blocks, next->block)))
            return sf_fail_memory(error);
        drop_earliest(file);
    }
    return SF_OK;
}

void sf_assembly_free(sf_assembly *file)
{
    while (file->early)
        drop_earliest(file);
    free(file->blocks.at);
}

void sf_assembly_blame(const sf_pass *pass, uint64_t allowed, sf_error *error)
{
    for (size_t i = 0; i < pass->files.list.count; i++) {
        if (pass->tallies[i].bad.count == 0)
            continue;
        const sf_bad_line *bad = pass->tallies[i].bad.at;
        sf_error_set(error, SF_DATA, "%s:%" PRIu64 ": %s", pass->files.list.at[i].path, bad->line,
                     bad->reason);
        break;
    }
    if (allowed)
        sf_error_within(error, "more than max_bad_lines (%" PRIu64 ") lines are bad; the first",
                        allowed);
}

static sf_result refuse_empty(const sf_pass *pass, sf_error *error)
{
    uint64_t blank = 0, rejected = 0;
    for (size_t i = 0; i < pass->files.list.count; i++) {
        blank += pass->tallies[i].blank;
        rejected += pass->tallies[i].rejected;
    }
    if (rejected) {
        sf_assembly_blame(pass, 0, error);
        sf_error_within(error, "no records: %" PRIu64 " lines are bad; the first", rejected);
        return SF_DATA;
    }
    return sf_fail(error, SF_DATA, "no records: %s%s gave %" PRIu64 " blank lines and nothing else",
                   pass->files.list.at[0].path,
                   pass->files.list.count > 1 ? " and the other files" : "", blank);
}

sf_result sf_assembly_finish(const sf_assembly *files, sf_pass *pass, sf_error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < pass->files.list.count; i++)
        count += files[i].blocks.count;
    if (count == 0)
        return refuse_empty(pass, error);

    const sf_block **blocks = calloc(count, sizeof(sf_block *)), **next = blocks;
    if (!blocks)
        return sf_fail_memory(error);
    for (size_t i = 0; i < pass->files.list.count; i++)
        for (size_t b = 0; b < files[i].blocks.count; b++)
            *next++ = files[i].blocks.at[b];
    sf_result result = sf_blocks_init(&pass->blocks, blocks, count, error);
    free(blocks);
    for (size_t i = 0; i < pass->shard_count; i++)
        sf_shard_finish(&pass->shards[i]);
    return result;
}
