/* Blocks in order, with an index that finds any record in constant time: a table of equal ranges of
 * records (cells) gives a block at or just before the right one. */
#pragma once

#include "block/block.h"

/* All that is needed to find a record, so that a lookup does not miss the cache on a header. */
typedef struct {
    uint64_t first; /* the index of its first record */
    const sf_block *block;
    uint32_t records_at;
    uint32_t offsets_at; /* 0 if no field varies */
    uint32_t stride;
    uint32_t common; /* whether the block has the layout of the whole set */
} sf_block_ref;

/* A plain value that a kernel can take, once its pointers are the device's. */
typedef struct {
    const sf_block_ref *refs; /* and one past the last, whose `first` is the record count */
    const uint32_t *cells;    /* [index >> shift]: the block of that cell's first record */
    uint32_t shift;
} sf_block_index;

typedef struct {
    sf_block_index index;
    size_t count, cell_count;
    uint64_t records;
    uint64_t digest;
    sf_block *layout; /* the tightest that fits every block, with the largest ids of all */
} sf_blocks;

/* The blocks stay the caller's. There is at least one, and none is empty. */
sf_result sf_blocks_init(sf_blocks *set, const sf_block *const *blocks, size_t count,
                         sf_error *error);
sf_result sf_blocks_init_empty(sf_blocks *set, const sf_schema *schema, sf_error *error);
void sf_blocks_free(sf_blocks *set);

#define SF_FINGERPRINT_VERSION 1

/* Depends on the records and their order, and on nothing else. A stored format. */
uint64_t sf_blocks_fingerprint(const sf_blocks *set);

sf_block_ref sf_block_ref_of(const sf_block *block, uint64_t first);

SF_HOST_DEVICE const sf_block_ref *sf_blocks_find(sf_block_index index, uint64_t record)
{
    const sf_block_ref *ref = index.refs + index.cells[record >> index.shift];
    ref += record >= ref[1].first; /* common and unpredictable, so not a branch */
    while (record >= ref[1].first)
        ref++;
    return ref;
}

SF_HOST_DEVICE const char *sf_block_ref_record(const sf_block_ref *ref, uint64_t record)
{
    const char *base = (const char *)ref->block;
    uint32_t row = (uint32_t)(record - ref->first);
    return base + ref->records_at +
           (ref->offsets_at ? ((const uint32_t *)(base + ref->offsets_at))[row]
                            : row * ref->stride);
}
