#include "rows/keyed.h"

/* Neighbouring fields are counted in one call. */
static sf_result scan_record(const sf_block *block, const char *record, const bool *keyed,
                             sf_counter *counter, sf_error *error)
{
    const char *run = record + block->values_at;
    size_t count = 0, id_bytes = block->id_bytes;
    for (uint32_t field = 0; field < block->fields[SF_IDS]; field++) {
        uint32_t length = sf_block_length(block, record, field);
        if (keyed[field]) {
            count += length;
            continue;
        }
        if (count)
            SF_TRY(sf_counter_add(counter, run, count, id_bytes, error));
        run += (count + length) * id_bytes;
        count = 0;
    }
    return sf_counter_add(counter, run, count, id_bytes, error);
}

static sf_result scan(const sf_key_source *source, size_t part, sf_counter *counter,
                      sf_error *error)
{
    const sf_block *block = ((const sf_blocks *)source->of)->index.refs[part].block;
    const bool *keyed = ((const sf_keyed *)source->choice)->fields;
    for (uint32_t row = 0; row < block->records; row++)
        SF_TRY(scan_record(block, sf_block_record(block, row), keyed, counter, error));
    return SF_OK;
}

sf_key_source sf_keys_of_records(const sf_blocks *blocks, const sf_keyed *keyed)
{
    return (sf_key_source){blocks->count, scan, blocks, keyed};
}
