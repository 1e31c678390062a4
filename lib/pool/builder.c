#include "pool/builder.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/lanes.h"
#include "pool/digest.h"

/* A record is *regular* if its lengths are those of the block's first. Most data is all regular
 * or nearly all not; regular records store no lengths and need no walk over their fields. */
typedef struct {
    uint32_t totals[SF_KINDS];
    uint32_t lengths_at; /* 0 if regular */
} drafted;

struct sf_builder {
    sf_block *layout; /* `largest` and `digest` grow with each commit */
    uint32_t field_count;
    SF_VEC(drafted) records;
    SF_VEC(uint32_t) lengths;
    SF_VEC(uint64_t) ids;
    SF_VEC(float) floats;
    sf_bytes text;
    SF_VEC(uint64_t) peaks; /* over regular records: the largest id at each place */
    uint64_t regular_hash;
    uint32_t *changed; /* by field: the bits in which a length differed from the first record's */
};

sf_builder *sf_builder_new(const sf_schema *schema)
{
    sf_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return NULL;
    builder->field_count = schema->field_count;
    builder->layout = sf_layout_new(schema->fields);
    builder->changed = calloc(schema->field_count, sizeof *builder->changed);
    if (builder->layout && builder->changed)
        return builder;
    sf_builder_free(builder);
    return NULL;
}

void sf_builder_free(sf_builder *builder)
{
    if (!builder)
        return;
    free(builder->layout);
    free(builder->records.at);
    free(builder->lengths.at);
    free(builder->ids.at);
    free(builder->floats.at);
    free(builder->text.at);
    free(builder->peaks.at);
    free(builder->changed);
    free(builder);
}

bool sf_builder_draft(sf_builder *builder, size_t numbers, size_t text_bytes, sf_draft *draft)
{
    numbers += SF_DRAFT_SLACK;
    if (!sf_vec_reserve(&builder->records, 1) ||
        !sf_vec_reserve(&builder->lengths, builder->field_count + SF_DRAFT_SLACK) ||
        !sf_vec_reserve(&builder->ids, numbers) || !sf_vec_reserve(&builder->floats, numbers) ||
        !sf_vec_reserve(&builder->text, text_bytes + SF_DRAFT_SLACK) ||
        (builder->records.count == 0 && !sf_vec_reserve(&builder->peaks, numbers)))
        return false;
    *draft = (sf_draft){
        builder->lengths.at + builder->lengths.count,
        builder->ids.at + builder->ids.count,
        builder->floats.at + builder->floats.count,
        builder->text.at + builder->text.count,
    };
    return true;
}

SF_SPECIALIZED void raise_largest(sf_block *layout, const uint32_t *lengths, const uint64_t *ids)
{
    uint64_t *largest = sf_block_largest(layout);
    for (uint32_t field = 0, fields = layout->fields[SF_IDS]; field < fields; field++) {
        uint64_t most = largest[field];
        for (const uint64_t *end = ids + lengths[field]; ids < end; ids++)
            most = sf_max(most, *ids);
        largest[field] = most;
    }
}

SF_SPECIALIZED uint64_t chain(uint64_t hash, const void *data, size_t bytes)
{
    return bytes ? XXH3_64bits_withSeed(data, bytes, hash) : hash;
}

SF_VECTORIZED void sf_builder_commit(sf_builder *builder, const uint32_t totals[SF_KINDS])
{
    drafted record = {{totals[SF_IDS], totals[SF_FLOATS], totals[SF_TEXT]}, 0};
    uint32_t fields = builder->field_count, id_count = totals[SF_IDS];
    const uint32_t *first = builder->lengths.at, *lengths = first + builder->lengths.count;
    const uint64_t *restrict ids = builder->ids.at + builder->ids.count;
    uint64_t *restrict peaks = builder->peaks.at;

    if (builder->records.count == 0) {
        builder->regular_hash = chain(0, lengths, fields * sizeof *lengths);
        builder->lengths.count = fields;
        memset(peaks, 0, id_count * sizeof *peaks);
    }
    uint64_t hash = builder->regular_hash;
    if (memcmp(lengths, first, fields * sizeof *lengths) == 0) {
        for (uint32_t i = 0; i < id_count; i++)
            peaks[i] = sf_max(peaks[i], ids[i]);
    } else {
        uint32_t *restrict changed = builder->changed;
        for (uint32_t field = 0; field < fields; field++)
            changed[field] |= lengths[field] ^ first[field];
        raise_largest(builder->layout, lengths, ids);
        hash = chain(0, lengths, fields * sizeof *lengths);
        record.lengths_at = (uint32_t)builder->lengths.count;
        builder->lengths.count += fields;
    }
    hash = chain(hash, ids, id_count * sizeof *ids);
    hash = chain(hash, builder->floats.at + builder->floats.count,
                 record.totals[SF_FLOATS] * sizeof(float));
    hash = chain(hash, builder->text.at + builder->text.count, record.totals[SF_TEXT]);
    builder->layout->digest = sf_digest_join(builder->layout->digest, hash, 1);

    builder->ids.count += id_count;
    builder->floats.count += record.totals[SF_FLOATS];
    builder->text.count += record.totals[SF_TEXT];
    builder->records.at[builder->records.count++] = record;
}

static void choose_layout(sf_builder *builder)
{
    sf_block *layout = builder->layout;
    const uint32_t *first = builder->lengths.at;
    raise_largest(layout, first, builder->peaks.at);

    uint64_t id_bits = 0, length_bits = 0;
    for (uint32_t field = 0; field < layout->fields[SF_IDS]; field++)
        id_bits |= sf_block_largest(layout)[field];
    for (uint32_t field = 0; field < builder->field_count; field++) {
        uint32_t changed = builder->changed[field];
        sf_block_codes(layout)[field] = changed ? -1 : (int32_t)first[field];
        length_bits |= changed ? changed | first[field] : 0;
    }
    layout->id_bytes = id_bits <= UINT32_MAX ? 4 : 8;
    layout->length_bytes = length_bits <= UINT8_MAX ? 1 : 4;
    layout->records = (uint32_t)builder->records.count;
    sf_layout_settle(layout);
}

static size_t record_bytes(const sf_block *layout, const drafted *record)
{
    return sf_round_up(layout->values_at + (size_t)record->totals[SF_IDS] * layout->id_bytes +
                           record->totals[SF_FLOATS] * sizeof(float) + record->totals[SF_TEXT],
                       layout->id_bytes);
}

SF_SPECIALIZED void write_lengths(const sf_block *layout, const uint32_t *lengths, char *out)
{
    const int32_t *codes = sf_block_codes(layout);
    uint32_t fields = sf_block_fields(layout);
    memset(out, 0, layout->values_at);
    if (layout->length_bytes == 1) {
        for (uint32_t field = 0; field < fields; field++)
            if (codes[field] < 0)
                *out++ = (char)lengths[field];
    } else {
        for (uint32_t field = 0; field < fields; field++)
            if (codes[field] < 0)
                ((uint32_t *)out)[~codes[field]] = lengths[field];
    }
}

/* Copies in whole vectors. What spills over is overwritten by the next part, or is slack. */
SF_SPECIALIZED char *spill(char *to, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 16)
        memcpy(to + done, (const char *)from + done, 16);
    return to + bytes;
}

SF_SPECIALIZED char *spill_narrowed(char *to, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i += 4)
        *(sf_u32x4 *)(to + i * 4) = SF_NARROW(*(const sf_u64x4 *)(ids + i));
    return to + count * 4;
}

SF_VECTORIZED static void write_records(const sf_builder *builder, sf_block *block)
{
    const sf_block header = *block;
    const uint64_t *ids = builder->ids.at;
    const float *floats = builder->floats.at;
    const char *text = builder->text.at;
    char *start = (char *)block + header.records_at, *out = start;

    for (uint32_t row = 0; row < header.records; row++) {
        drafted record = builder->records.at[row];
        char *to = out + header.values_at;
        if (header.varying)
            write_lengths(block, builder->lengths.at + record.lengths_at, out);
        to = header.id_bytes == 4 ? spill_narrowed(to, ids, record.totals[SF_IDS])
                                  : spill(to, ids, record.totals[SF_IDS] * sizeof *ids);
        to = spill(to, floats, record.totals[SF_FLOATS] * sizeof *floats);
        to = spill(to, text, record.totals[SF_TEXT]);
        memset(to, 0, 8); /* the padding */
        ids += record.totals[SF_IDS];
        floats += record.totals[SF_FLOATS];
        text += record.totals[SF_TEXT];
        out += record_bytes(&header, &record);
        if (header.varying)
            sf_block_offsets(block)[row + 1] = (uint32_t)(out - start);
    }
    memset(out, 0, SF_BLOCK_SLACK);
}

static sf_result write_block(sf_builder *builder, sf_shard *shard, const sf_block **out,
                             sf_error *error)
{
    sf_block *layout = builder->layout;
    choose_layout(builder);
    size_t bytes = layout->records_at + (size_t)layout->records * layout->stride + SF_BLOCK_SLACK;
    for (size_t row = 0; layout->varying && row < layout->records; row++)
        bytes += record_bytes(layout, &builder->records.at[row]);
    if (bytes > UINT32_MAX)
        return sf_fail(error, SF_LIMIT, "a block cannot hold %zu bytes", bytes);
    layout->bytes = (uint32_t)bytes;

    void *block;
    SF_TRY(sf_shard_allocate(shard, bytes, &block, error));
    memset(block, 0, layout->records_at);
    memcpy(block, layout, sf_layout_bytes(layout));
    write_records(builder, block);
    *out = block;
    return SF_OK;
}

sf_result sf_builder_seal(sf_builder *builder, sf_shard *shard, const sf_block **block,
                          sf_error *error)
{
    *block = NULL;
    sf_result result = builder->records.count ? write_block(builder, shard, block, error) : SF_OK;

    sf_block *layout = builder->layout;
    layout->digest = 0;
    memset(sf_block_largest(layout), 0, layout->fields[SF_IDS] * sizeof(uint64_t));
    memset(builder->changed, 0, builder->field_count * sizeof *builder->changed);
    builder->records.count = builder->lengths.count = 0;
    builder->ids.count = builder->floats.count = builder->text.count = 0;
    return result;
}
