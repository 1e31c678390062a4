#include "block/blocks.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "block/digest.h"

enum {
    CELLS_PER_BLOCK = 4
};

sf_block_ref sf_block_ref_of(const sf_block *block, uint64_t first)
{
    return (sf_block_ref){.first = first,
                          .block = block,
                          .records_at = block->records_at,
                          .offsets_at = block->varying ? block->offsets_at : 0,
                          .stride = block->stride};
}

static sf_result index_cells(sf_blocks *set, sf_error *error)
{
    uint32_t shift = 0;
    while (set->records >> shift > set->count * CELLS_PER_BLOCK)
        shift++;
    set->cell_count = (set->records >> shift) + 1;
    uint32_t *cells = calloc(set->cell_count, sizeof *cells);
    if (!cells)
        return sf_fail_memory(error);
    uint32_t block = 0;
    for (uint64_t cell = 0; cell < set->cell_count; cell++) {
        while (block + 1 < set->count && set->index.refs[block + 1].first <= cell << shift)
            block++;
        cells[cell] = block;
    }
    set->index.cells = cells;
    set->index.shift = shift;
    return SF_OK;
}

sf_result sf_blocks_init(sf_blocks *set, const sf_block *const *blocks, size_t count,
                         sf_error *error)
{
    sf_block_ref *refs = calloc(count + 1, sizeof *refs);
    sf_block *layout = malloc(sf_layout_bytes(blocks[0]));
    *set = (sf_blocks){.index.refs = refs, .count = count, .layout = layout};
    if (!refs || !layout) {
        sf_blocks_free(set);
        return sf_fail_memory(error);
    }
    memcpy(layout, blocks[0], sf_layout_bytes(blocks[0]));
    for (size_t i = 0; i < count; i++) {
        sf_layout_widen(layout, blocks[i]);
        refs[i] = sf_block_ref_of(blocks[i], set->records);
        set->records += blocks[i]->records;
        set->digest = sf_digest_join(set->digest, blocks[i]->digest, blocks[i]->records);
    }
    refs[count].first = set->records;
    layout->records = 0;
    sf_layout_settle(layout);
    for (size_t i = 0; i < count; i++)
        refs[i].common = sf_layout_equal(blocks[i], layout);

    sf_result result = index_cells(set, error);
    if (result != SF_OK)
        sf_blocks_free(set);
    return result;
}

sf_result sf_blocks_init_empty(sf_blocks *set, const sf_schema *schema, sf_error *error)
{
    sf_block *layout = sf_layout_new(schema->fields);
    *set = (sf_blocks){.index.refs = calloc(1, sizeof(sf_block_ref)), .layout = layout};
    if (!set->index.refs || !layout || index_cells(set, error) != SF_OK) {
        sf_blocks_free(set);
        return sf_fail_memory(error);
    }
    for (uint32_t field = 0; field < schema->field_count; field++)
        if (schema->by_field[field]->dense)
            sf_block_codes(layout)[field] = (int32_t)schema->by_field[field]->width;
    sf_layout_settle(layout);
    return SF_OK;
}

void sf_blocks_free(sf_blocks *set)
{
    free((void *)set->index.refs);
    free((void *)set->index.cells);
    free(set->layout);
    *set = (sf_blocks){0};
}

uint64_t sf_blocks_fingerprint(const sf_blocks *set)
{
    const uint32_t *fields = set->layout->fields;
    uint64_t inputs[] = {set->digest, set->records, fields[SF_IDS], fields[SF_FLOATS],
                         fields[SF_TEXT]};
    return XXH64(inputs, sizeof inputs, SF_FINGERPRINT_VERSION);
}
