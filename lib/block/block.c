#include "block/block.h"

#include <stdlib.h>
#include <string.h>

size_t sf_layout_bytes(const sf_block *layout)
{
    return sizeof *layout + layout->fields[SF_IDS] * sizeof(uint64_t) +
           sf_block_fields(layout) * sizeof(int32_t);
}

sf_block *sf_layout_new(const uint32_t fields[SF_KINDS])
{
    sf_block header = {SF_BLOCK_MAGIC, SF_BLOCK_VERSION, .id_bytes = 4, .length_bytes = 1};
    memcpy(header.fields, fields, sizeof header.fields);
    sf_block *layout = calloc(1, sf_layout_bytes(&header));
    if (layout)
        *layout = header;
    return layout;
}

void sf_layout_settle(sf_block *layout)
{
    int32_t *codes = sf_block_codes(layout);
    uint64_t fixed_bytes = 0;
    layout->varying = 0;
    for (uint32_t field = 0; field < sf_block_fields(layout); field++) {
        if (codes[field] < 0)
            codes[field] = ~(int32_t)layout->varying++;
        else
            fixed_bytes += (uint64_t)codes[field] * sf_block_value_bytes(layout, field);
    }
    uint64_t offsets_bytes = layout->varying ? (layout->records + 1ULL) * sizeof(uint32_t) : 0;
    uint64_t lengths_bytes = (uint64_t)layout->varying * layout->length_bytes;
    layout->values_at = (uint32_t)sf_round_up(lengths_bytes, layout->id_bytes);
    layout->stride = layout->varying ? 0 : (uint32_t)sf_round_up(fixed_bytes, layout->id_bytes);
    layout->offsets_at = (uint32_t)sf_layout_bytes(layout);
    layout->records_at = (uint32_t)sf_round_up(layout->offsets_at + offsets_bytes, SF_CACHE_LINE);
}

void sf_layout_widen(sf_block *layout, const sf_block *block)
{
    layout->id_bytes = (uint8_t)sf_max(layout->id_bytes, block->id_bytes);
    layout->length_bytes = (uint8_t)sf_max(layout->length_bytes, block->length_bytes);
    uint64_t *largest = sf_block_largest(layout);
    for (uint32_t field = 0; field < layout->fields[SF_IDS]; field++)
        largest[field] = sf_max(largest[field], sf_block_largest(block)[field]);

    int32_t *codes = sf_block_codes(layout);
    for (uint32_t field = 0; field < sf_block_fields(layout); field++) {
        int32_t code = sf_block_codes(block)[field];
        if (code == codes[field])
            continue;
        if (code > UINT8_MAX || codes[field] > UINT8_MAX)
            layout->length_bytes = 4;
        codes[field] = -1;
    }
}

bool sf_layout_equal(const sf_block *a, const sf_block *b)
{
    return a->id_bytes == b->id_bytes && a->length_bytes == b->length_bytes &&
           memcmp(sf_block_codes(a), sf_block_codes(b), sf_block_fields(a) * sizeof(int32_t)) == 0;
}

size_t sf_record_convert(const sf_block *block, const char *record, const sf_block *layout,
                         char *out)
{
    size_t ids = 0, other_bytes = 0;
    for (uint32_t field = 0; field < sf_block_fields(block); field++) {
        uint32_t length = sf_block_length(block, record, field);
        if (out)
            sf_block_store_length(layout, out, field, length);
        if (field < block->fields[SF_IDS])
            ids += length;
        else
            other_bytes += (size_t)length * sf_block_value_bytes(block, field);
    }
    size_t id_bytes = ids * layout->id_bytes;
    if (out) {
        const char *from = record + block->values_at;
        char *to = out + layout->values_at;
        if (block->id_bytes == layout->id_bytes)
            memcpy(to, from, id_bytes);
        else
            for (size_t i = 0; i < ids; i++)
                ((uint64_t *)to)[i] = ((const uint32_t *)from)[i];
        memcpy(to + id_bytes, from + ids * block->id_bytes, other_bytes);
    }
    return sf_round_up(layout->values_at + id_bytes + other_bytes, layout->id_bytes);
}
