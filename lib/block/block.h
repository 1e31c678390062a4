/* A block is an immutable sequence of records with no pointers inside, so it reads the same in an
 * arena, a file or a GPU.
 *
 *     sf_block
 *     uint64 largest[id fields]    the largest id of each
 *     int32  codes[fields]         n >= 0: always n values; else ~code indexes a record's lengths
 *     uint32 offsets[records + 1]  from records_at; only if some field varies
 *     records                      each: lengths | ids | floats | text, padded to id_bytes
 *     SF_BLOCK_SLACK bytes         so that short lists can be copied with one fixed-size move
 *     an appendix                  mostly empty; see transform/tokens.h, feature/unknown_keys.h,
 *                                  plan/cursor.h
 *
 * A record is contiguous because a shuffled batch reads all of it at once. The header and its
 * two tables, without the rest, are a *layout*. */
#pragma once

#include "base/core.h"
#include "schema/schema.h"

#define SF_BLOCK_MAGIC 0x4B4C4253U /* "SBLK" */
#define SF_BLOCK_VERSION 1
#define SF_BLOCK_SLACK 64

typedef struct {
    uint32_t magic;
    uint16_t version;
    uint8_t id_bytes;     /* 4 if every id fits, else 8 */
    uint8_t length_bytes; /* 1 if every length that varies fits, else 4 */
    uint64_t digest;      /* see digest.h */
    uint32_t bytes;
    uint32_t records;
    uint32_t fields[SF_KINDS];
    uint32_t varying;   /* fields whose length is stored in each record */
    uint32_t values_at; /* within a record: past its lengths */
    uint32_t stride;    /* a record's bytes, if no field varies */
    uint32_t offsets_at;
    uint32_t records_at;
} sf_block;

SF_HOST_DEVICE uint32_t sf_block_fields(const sf_block *block)
{
    return block->fields[SF_IDS] + block->fields[SF_FLOATS] + block->fields[SF_TEXT];
}

SF_HOST_DEVICE uint64_t *sf_block_largest(const sf_block *block)
{
    return (uint64_t *)(block + 1);
}

SF_HOST_DEVICE int32_t *sf_block_codes(const sf_block *block)
{
    return (int32_t *)(sf_block_largest(block) + block->fields[SF_IDS]);
}

SF_HOST_DEVICE uint32_t *sf_block_offsets(const sf_block *block)
{
    return (uint32_t *)((const char *)block + block->offsets_at);
}

SF_HOST_DEVICE const char *sf_block_record(const sf_block *block, uint32_t row)
{
    return (const char *)block + block->records_at +
           (block->varying ? sf_block_offsets(block)[row] : row * block->stride);
}

/* It ends with the block. */
SF_HOST_DEVICE const char *sf_block_appendix(const sf_block *block)
{
    return sf_block_record(block, block->records) + SF_BLOCK_SLACK;
}

SF_HOST_DEVICE uint32_t sf_block_value_bytes(const sf_block *block, uint32_t field)
{
    if (field < block->fields[SF_IDS])
        return block->id_bytes;
    return field < block->fields[SF_IDS] + block->fields[SF_FLOATS] ? 4 : 1;
}

/* The `nth` of the lengths that a record stores. */
SF_HOST_DEVICE uint32_t sf_stored_length(const char *record, uint32_t nth, uint32_t length_bytes)
{
    return length_bytes == 1 ? ((const uint8_t *)record)[nth] : ((const uint32_t *)record)[nth];
}

SF_HOST_DEVICE uint32_t sf_block_length(const sf_block *block, const char *record, uint32_t field)
{
    int32_t code = sf_block_codes(block)[field];
    return code >= 0 ? (uint32_t)code
                     : sf_stored_length(record, (uint32_t)~code, block->length_bytes);
}

/* Does nothing unless the field varies. */
SF_HOST_DEVICE void sf_block_store_length(const sf_block *block, char *record, uint32_t field,
                                          uint32_t length)
{
    int32_t code = sf_block_codes(block)[field];
    if (code < 0 && block->length_bytes == 1)
        ((uint8_t *)record)[~code] = (uint8_t)length;
    else if (code < 0)
        ((uint32_t *)record)[~code] = length;
}

/* A layout with every field fixed at length 0, for the caller to free. */
sf_block *sf_layout_new(const uint32_t fields[SF_KINDS]);
size_t sf_layout_bytes(const sf_block *layout);

/* Numbers the fields whose code is negative, and derives the members that follow from the codes,
 * the widths and `records`. */
void sf_layout_settle(sf_block *layout);

/* Whether the records of one can be read as records of the other. */
bool sf_layout_equal(const sf_block *a, const sf_block *b);

/* Writes a record of `block` again in a layout at least as general, and returns its new size.
 * With `out` NULL it only measures. */
size_t sf_record_convert(const sf_block *block, const char *record, const sf_block *layout,
                         char *out);

/* Makes `layout` fit the block's records too, and raises its largest ids. Settle it afterwards. */
void sf_layout_widen(sf_block *layout, const sf_block *block);

/* Finds where each of `count` records of a varying layout ends, by their lengths. False unless they
 * take exactly `bytes`. */
bool sf_records_find_ends(const sf_block *layout, const char *records, size_t bytes, size_t count,
                          uint32_t *ends);

/* Whether `bytes` from outside the process, aligned to 8, are a block of this schema that is safe
 * to pack. It checks structure, not values. */
sf_result sf_block_validate(const void *memory, size_t bytes, const sf_schema *schema,
                            sf_error *error);
