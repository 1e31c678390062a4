/* The key source that scans a pass's records, one block to a part. */
#include <stdlib.h>

#include "keys/key_fields.h"
#include "pack/values.h"

#define PREFETCH_BYTES 8192 /* counting a batch of keys leaves the memory idle otherwise */

/* Adjacent ids that are all keys. `at` is in bytes from the start of the record. */
typedef struct {
    size_t at, count;
} id_range;

static size_t find_ranges(const sf_block *block, const char *record, const bool *key_fields,
                          id_range *ranges)
{
    id_range open = {block->values_at, 0}, *next = ranges;
    for (uint32_t field = 0; field < block->fields[SF_IDS]; field++) {
        uint32_t length = sf_block_length(block, record, field);
        if (key_fields[field]) {
            open.count += length;
            continue;
        }
        if (open.count)
            *next++ = open;
        open = (id_range){open.at + (open.count + length) * block->id_bytes, 0};
    }
    *next++ = open;
    return (size_t)(next - ranges);
}

sf_result sf_count_block_keys(const sf_block *block, const sf_key_fields *fields,
                              sf_local_counter *counter, sf_error *error)
{
    const bool *key_fields = fields->fields;
    id_range *ranges = malloc((block->fields[SF_IDS] + 1) * sizeof *ranges);
    sf_result result = ranges ? SF_OK : sf_fail_memory(error);
    for (size_t row = 0, count = 0; result == SF_OK && row < block->records; row++) {
        const char *record = sf_block_record(block, (uint32_t)row);
        size_t bytes = (size_t)(sf_block_record(block, (uint32_t)row + 1) - record);
        sf_prefetch(record + PREFETCH_BYTES, bytes);
        if (block->varying || row == 0)
            count = find_ranges(block, record, key_fields, ranges);
        for (size_t i = 0; result == SF_OK && i < count; i++)
            result = sf_local_counter_add(counter, record + ranges[i].at, ranges[i].count,
                                          block->id_bytes, error);
    }
    free(ranges);
    return result;
}

static sf_result scan(const sf_key_source *source, size_t part, sf_local_counter *counter,
                      sf_error *error)
{
    return sf_count_block_keys(((const sf_blocks *)source->of)->index.refs[part].block,
                               source->choice, counter, error);
}

sf_key_source sf_keys_of_records(const sf_blocks *blocks, const sf_key_fields *key_fields)
{
    return (sf_key_source){.parts = blocks->count,
                           .ids = blocks->records * blocks->layout->fields[SF_IDS],
                           .scan = scan,
                           .of = blocks,
                           .choice = key_fields};
}
