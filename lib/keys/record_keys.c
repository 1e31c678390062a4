#include <stdlib.h>

#include "keys/key_fields.h"

/* Neighbouring ids that are all keys, from the start of a record. */
typedef struct {
    size_t at, count;
} run;

static size_t find_runs(const sf_block *block, const char *record, const bool *key_fields,
                        run *runs)
{
    run open = {block->values_at, 0}, *next = runs;
    for (uint32_t field = 0; field < block->fields[SF_IDS]; field++) {
        uint32_t length = sf_block_length(block, record, field);
        if (key_fields[field]) {
            open.count += length;
            continue;
        }
        if (open.count)
            *next++ = open;
        open = (run){open.at + (open.count + length) * block->id_bytes, 0};
    }
    *next++ = open;
    return (size_t)(next - runs);
}

static sf_result scan(const sf_key_source *source, size_t part, sf_local_counter *counter,
                      sf_error *error)
{
    const sf_block *block = ((const sf_blocks *)source->of)->index.refs[part].block;
    const bool *key_fields = ((const sf_key_fields *)source->choice)->fields;
    run *runs = malloc((block->fields[SF_IDS] + 1) * sizeof *runs);
    sf_result result = runs ? SF_OK : sf_fail_memory(error);
    for (size_t row = 0, count = 0; result == SF_OK && row < block->records; row++) {
        const char *record = sf_block_record(block, (uint32_t)row);
        if (block->varying || row == 0)
            count = find_runs(block, record, key_fields, runs);
        for (size_t i = 0; result == SF_OK && i < count; i++)
            result = sf_local_counter_add(counter, record + runs[i].at, runs[i].count,
                                          block->id_bytes, error);
    }
    free(runs);
    return result;
}

sf_key_source sf_keys_of_records(const sf_blocks *blocks, const sf_key_fields *key_fields)
{
    return (sf_key_source){blocks->count, blocks->records * blocks->layout->fields[SF_IDS], scan,
                           blocks, key_fields};
}
