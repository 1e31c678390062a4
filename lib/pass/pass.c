#include "pass/pass.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t sf_pass_fingerprint(const sf_pass *pass)
{
    const uint32_t *fields = pass->blocks.layout->fields;
    uint64_t facts[] = {pass->blocks.digest, pass->blocks.records, fields[SF_IDS],
                        fields[SF_FLOATS], fields[SF_TEXT]};
    return XXH64(facts, sizeof facts, SF_FINGERPRINT_VERSION);
}

uint64_t sf_pass_bytes(const sf_pass *pass)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pass->shard_count; i++)
        bytes += pass->shards[i].bytes;
    return bytes;
}

void sf_pass_drop_records(sf_pass *pass)
{
    sf_blocks_free(&pass->blocks);
    for (size_t i = 0; i < pass->shard_count; i++)
        sf_shard_free(&pass->shards[i]);
}

void sf_pass_free(sf_pass *pass)
{
    sf_pass_drop_records(pass);
    for (size_t i = 0; pass->tallies && i < pass->files.list.count; i++)
        free(pass->tallies[i].bad.at);
    free(pass->tallies);
    free(pass->shards);
    sf_files_free(&pass->files);
    *pass = (sf_pass){0};
}
