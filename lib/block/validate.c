#include <stdlib.h>
#include <string.h>

#include "block/block.h"

static const char *header_fault(const sf_block *block, size_t bytes, const sf_schema *schema)
{
    if (bytes < sizeof *block || block->magic != SF_BLOCK_MAGIC)
        return "it has no header";
    if (block->version != SF_BLOCK_VERSION)
        return "its version is unknown";
    if (memcmp(block->fields, schema->fields, sizeof block->fields) != 0)
        return "it has other slots";
    if (block->bytes != bytes || bytes < sf_layout_bytes(block) + SF_BLOCK_SLACK)
        return "its size is wrong";
    if ((block->id_bytes != 4 && block->id_bytes != 8) ||
        (block->length_bytes != 1 && block->length_bytes != 4))
        return "a width is unknown";
    for (size_t i = 0; i < schema->slots.count; i++) {
        const sf_slot *slot = &schema->slots.at[i];
        if (slot->used && sf_slot_is_fixed(slot) &&
            sf_block_codes(block)[slot->field] != (int32_t)slot->width)
            return "a dense slot has the wrong width";
    }
    return NULL;
}

/* The fields of each kind whose lengths a record stores, and the bytes of the other fields. */
typedef struct {
    uint32_t varying[SF_KINDS];
    uint64_t fixed_bytes;
} outline;

static outline outline_of(const sf_block *block)
{
    outline shape = {0};
    for (uint32_t kind = 0, field = 0; kind < SF_KINDS; kind++) {
        for (uint32_t end = field + block->fields[kind]; field < end; field++) {
            int32_t code = sf_block_codes(block)[field];
            shape.varying[kind] += code < 0;
            shape.fixed_bytes += code < 0 ? 0 : (uint64_t)code * sf_block_value_bytes(block, field);
        }
    }
    return shape;
}

SF_ALWAYS_INLINE uint64_t record_bytes(const sf_block *block, outline shape, const char *record)
{
    const uint32_t value_bytes[SF_KINDS] = {block->id_bytes, sizeof(float), 1};
    uint64_t bytes = block->values_at + shape.fixed_bytes;
    for (size_t kind = 0; kind < SF_KINDS; kind++) {
        uint32_t short_sum = 0; /* cannot overflow, and fills twice the vector elements */
        uint64_t sum = 0;
        for (size_t i = 0; block->length_bytes == 1 && i < shape.varying[kind]; i++)
            short_sum += ((const uint8_t *)record)[i];
        for (size_t i = 0; block->length_bytes == 4 && i < shape.varying[kind]; i++)
            sum += ((const uint32_t *)record)[i];
        bytes += (sum + short_sum) * value_bytes[kind];
        record += (size_t)shape.varying[kind] * block->length_bytes;
    }
    return sf_round_up(bytes, block->id_bytes);
}

SF_TARGET_CLONES static const char *records_fault(const sf_block *block)
{
    outline shape = outline_of(block);
    uint64_t room = block->bytes - SF_BLOCK_SLACK;
    if (block->records_at > room || (block->varying && block->records >= room / sizeof(uint32_t)) ||
        block->records_at < block->offsets_at)
        return "its offsets are cut off";
    room -= block->records_at;
    if (!block->varying) {
        bool fits = sf_round_up(shape.fixed_bytes, block->id_bytes) == block->stride &&
                    (uint64_t)block->records * block->stride <= room;
        return fits ? NULL : "its records are cut off";
    }
    const uint32_t *offsets = sf_block_offsets(block);
    uint64_t at = 0;
    for (uint32_t row = 0; row < block->records; row++) {
        if (offsets[row] != at || at + block->values_at > room)
            return "a record is out of place";
        at += record_bytes(block, shape, sf_block_record(block, row));
    }
    return offsets[block->records] == at && at <= room ? NULL : "its last record is cut off";
}

SF_TARGET_CLONES bool sf_records_find_ends(const sf_block *layout, const char *records,
                                           size_t bytes, size_t count, uint32_t *ends)
{
    outline shape = outline_of(layout);
    uint64_t at = 0;
    for (size_t row = 0; row < count; row++) {
        if (at + layout->values_at > bytes)
            return false;
        at += record_bytes(layout, shape, records + at);
        ends[row] = (uint32_t)at;
    }
    return at == bytes;
}

sf_result sf_block_validate(const void *memory, size_t bytes, const sf_schema *schema,
                            sf_error *error)
{
    const sf_block *block = memory;
    const char *fault = header_fault(block, bytes, schema);
    if (!fault) {
        size_t layout_bytes = sf_layout_bytes(block);
        sf_block *settled = malloc(layout_bytes);
        if (!settled)
            return sf_fail_memory(error);
        memcpy(settled, block, layout_bytes);
        sf_layout_settle(settled);
        fault = memcmp(settled, block, layout_bytes) != 0 ? "its header contradicts itself"
                                                          : records_fault(block);
        free(settled);
    }
    return fault ? sf_fail(error, SF_DATA, "a block is damaged: %s", fault) : SF_OK;
}
