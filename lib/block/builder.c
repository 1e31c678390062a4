#include "block/builder.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/checksum.h"
#include "base/interleave.h"
#include "block/digest.h"

enum {
    BURST = 8, /* items written at once, whatever a list's length, so that it decides no branch */
    LONG_RECORD = 32768, /* ids, above which the largest are found with no scratch memory */
};

/* Neighbouring fields whose lengths a record stores. */
typedef struct {
    uint32_t first, count;
} field_run;

/* A block's first records, for as long as they come as columns of single numbers. They are hashed
 * while they are in the first-level cache, and lie as in a block of their own. */
typedef struct {
    size_t records, id_bytes, stride;
    uint64_t digest;
} packed_run;

/* A record is *regular* if its lengths are those of the block's first. Most data is all regular
 * or nearly all not; regular records store no lengths and need no walk over their fields. */
struct sf_builder {
    sf_block *layout; /* `largest` grows with each commit */
    uint32_t field_count;
    sf_totals regular;           /* the first record's */
    packed_run packed;           /* at the start of `ids`; the other records are *staged* */
    SF_VEC(sf_totals) totals;    /* by staged record */
    SF_VEC(uint32_t) lengths_at; /* likewise; 0 if it is regular */
    SF_VEC(uint32_t) lengths;
    SF_VEC(uint64_t) ids;
    SF_VEC(float) floats;
    sf_bytes text, appendix;
    SF_VEC(uint64_t) peaks;  /* over regular records: the largest id at each position */
    SF_VEC(uint16_t) owners; /* scratch: the field of each id of a record */
    uint32_t *changed; /* by field: the bits in which a length differed from the first record's */
    field_run *varying;
    size_t varying_runs;
};

_Static_assert(SF_MAX_SLOTS <= UINT16_MAX + 1, "a field's number fits in `owners`");

/* XXH3 uses vectors only past this size, and a short record is not worth a call. */
SF_ALWAYS_INLINE uint64_t hash_bytes(const void *data, size_t bytes)
{
    return bytes <= XXH3_MIDSIZE_MAX ? XXH3_64bits(data, bytes) : sf_checksum(data, bytes);
}

sf_builder *sf_builder_new(const sf_schema *schema, sf_growth_hook *growth_hook)
{
    sf_builder *builder = malloc(sizeof *builder);
    if (!builder)
        return NULL;
    *builder = (sf_builder){
        .totals.growth_hook = growth_hook,
        .lengths_at.growth_hook = growth_hook,
        .lengths.growth_hook = growth_hook,
        .ids.growth_hook = growth_hook,
        .floats.growth_hook = growth_hook,
        .text.growth_hook = growth_hook,
        .appendix.growth_hook = growth_hook,
        .peaks.growth_hook = growth_hook,
        .owners.growth_hook = growth_hook,
    };
    builder->field_count = schema->field_count;
    builder->layout = sf_layout_new(schema->fields);
    builder->changed = calloc(schema->field_count, sizeof *builder->changed);
    builder->varying = calloc(schema->field_count, sizeof *builder->varying);
    if (builder->layout && builder->changed && builder->varying)
        return builder;
    sf_builder_free(builder);
    return NULL;
}

void sf_builder_free(sf_builder *builder)
{
    if (!builder)
        return;
    free(builder->layout);
    free(builder->totals.at);
    free(builder->lengths_at.at);
    free(builder->lengths.at);
    free(builder->ids.at);
    free(builder->floats.at);
    free(builder->text.at);
    free(builder->appendix.at);
    free(builder->peaks.at);
    free(builder->owners.at);
    free(builder->changed);
    free(builder->varying);
    free(builder);
}

bool sf_builder_reserve(sf_builder *builder, size_t records, size_t numbers, size_t text_bytes,
                        sf_reservation *reserved)
{
    const uint32_t *fields = builder->layout->fields;
    size_t ids = (fields[SF_IDS] ? numbers : 0) + SF_RESERVATION_SLACK;
    size_t floats = (fields[SF_FLOATS] ? numbers : 0) + SF_RESERVATION_SLACK;
    size_t text = (fields[SF_TEXT] ? text_bytes : 0) + SF_RESERVATION_SLACK;
    size_t scratch = sf_min(ids, LONG_RECORD + SF_RESERVATION_SLACK);
    if (!sf_vec_reserve(&builder->totals, records) ||
        !sf_vec_reserve(&builder->lengths_at, records) ||
        !sf_vec_reserve(&builder->lengths, records * builder->field_count + SF_RESERVATION_SLACK) ||
        !sf_vec_reserve(&builder->ids, ids) || !sf_vec_reserve(&builder->floats, floats) ||
        !sf_vec_reserve(&builder->text, text) || !sf_vec_reserve(&builder->peaks, scratch) ||
        !sf_vec_reserve(&builder->owners, scratch))
        return false;
    *reserved = (sf_reservation){
        .lengths = builder->lengths.at + builder->lengths.count,
        .totals = builder->totals.at + builder->totals.count,
        .ids = builder->ids.at + builder->ids.count,
        .floats = builder->floats.at + builder->floats.count,
        .text = builder->text.at + builder->text.count,
    };
    return true;
}

/* Labels each id with its field first: a loop over each list would often be mispredicted. */
SF_ALWAYS_INLINE void raise_largest(sf_builder *builder, const uint32_t *lengths,
                                    const uint64_t *ids)
{
    uint64_t *largest = sf_block_largest(builder->layout);
    uint16_t *owners = builder->owners.at;
    size_t count = 0;
    sf_u16x8 owner = {0};
    for (const uint32_t *end = lengths + builder->layout->fields[SF_IDS]; lengths < end;
         owner += 1) {
        size_t length = *lengths++;
        *(sf_u16x8 *)(owners + count) = owner;
        for (size_t done = BURST; SF_UNLIKELY(done < length); done += BURST)
            *(sf_u16x8 *)(owners + count + done) = owner;
        count += length;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        largest[owners[i]] = sf_max(largest[owners[i]], ids[i]);
}

static void raise_largest_of_long(sf_builder *builder, const uint32_t *lengths, const uint64_t *ids)
{
    uint64_t *largest = sf_block_largest(builder->layout);
    for (uint32_t field = 0; field < builder->layout->fields[SF_IDS]; field++)
        for (const uint64_t *end = ids + lengths[field]; ids < end; ids++)
            largest[field] = sf_max(largest[field], *ids);
}

SF_ALWAYS_INLINE void raise_peaks(uint64_t *peaks, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i += 4) {
        sf_u64x4 old = *(sf_u64x4 *)(peaks + i), new = *(const sf_u64x4 *)(ids + i);
        sf_u64x4 higher = (sf_u64x4)(new > old);
        *(sf_u64x4 *)(peaks + i) = (new &higher) | (old & ~higher);
    }
}

/* Stores an irregular record's lengths, and returns their index in `builder->lengths`. */
SF_ALWAYS_INLINE uint32_t keep_irregular(sf_builder *builder, const uint32_t *lengths)
{
    size_t fields = builder->field_count, at = builder->lengths.count;
    uint32_t *restrict changed = builder->changed, *first = builder->lengths.at;
    for (size_t field = 0; field < fields; field++)
        changed[field] |= lengths[field] ^ first[field];
    if (first + at != lengths)
        memcpy(first + at, lengths, fields * sizeof *lengths);
    builder->lengths.count += fields;
    return (uint32_t)at;
}

/* Takes the reservation's first record as the regular one. */
static void start_block(sf_builder *builder)
{
    builder->lengths.count = builder->field_count;
    builder->regular = builder->totals.at[0];
    size_t peaks = sf_min(builder->regular.of[SF_IDS], LONG_RECORD);
    memset(builder->peaks.at, 0, peaks * sizeof(uint64_t));
}

SF_ALWAYS_INLINE void commit(sf_builder *builder, size_t records, bool finds_largest)
{
    size_t fields = builder->field_count, row = builder->totals.count;
    const uint32_t *first = builder->lengths.at, *lengths = first + builder->lengths.count;
    if (records && !builder->lengths.count)
        start_block(builder);
    for (size_t end = row + records; row < end; row++, lengths += fields) {
        sf_totals totals = builder->totals.at[row];
        const uint64_t *ids = builder->ids.at + builder->ids.count;
        bool regular = memcmp(lengths, first, fields * sizeof *lengths) == 0;
        if (finds_largest && SF_UNLIKELY(totals.of[SF_IDS] > LONG_RECORD))
            raise_largest_of_long(builder, lengths, ids);
        else if (finds_largest && regular)
            raise_peaks(builder->peaks.at, ids, totals.of[SF_IDS]);
        else if (finds_largest)
            raise_largest(builder, lengths, ids);
        builder->lengths_at.at[row] = regular ? 0 : keep_irregular(builder, lengths);
        builder->ids.count += totals.of[SF_IDS];
        builder->floats.count += totals.of[SF_FLOATS];
        builder->text.count += totals.of[SF_TEXT];
    }
    builder->totals.count = builder->lengths_at.count = row;
}

SF_TARGET_CLONES void sf_builder_commit(sf_builder *builder, size_t records)
{
    commit(builder, records, true);
}

static size_t packed_words(const sf_builder *builder)
{
    return sf_ceil_div(builder->packed.records * builder->packed.stride, sizeof(uint64_t));
}

/* Packed records count as staged ones, so that blocks are cut alike on either path. */
size_t sf_builder_bytes(const sf_builder *builder)
{
    size_t packed = builder->packed.records;
    size_t ids = builder->ids.count - packed_words(builder) + packed * builder->regular.of[SF_IDS];
    size_t floats = builder->floats.count + packed * builder->regular.of[SF_FLOATS];
    return (packed + builder->totals.count) * (sizeof(sf_totals) + sizeof(uint32_t)) +
           builder->lengths.count * sizeof(uint32_t) + ids * sizeof(uint64_t) +
           floats * sizeof(float) + builder->text.count + builder->appendix.count;
}

sf_bytes *sf_builder_appendix(sf_builder *builder)
{
    return &builder->appendix;
}

static void choose_layout(sf_builder *builder)
{
    sf_block *layout = builder->layout;
    const uint32_t *first = builder->lengths.at;
    if (builder->regular.of[SF_IDS] <= LONG_RECORD)
        raise_largest(builder, first, builder->peaks.at);

    uint64_t id_bits = 0, length_bits = 0;
    for (uint32_t field = 0; field < layout->fields[SF_IDS]; field++)
        id_bits |= sf_block_largest(layout)[field];
    builder->varying_runs = 0;
    for (uint32_t field = 0; field < builder->field_count; field++) {
        uint32_t changed = builder->changed[field];
        sf_block_codes(layout)[field] = changed ? -1 : (int32_t)first[field];
        length_bits |= changed ? changed | first[field] : 0;
        if (changed && (field == 0 || !builder->changed[field - 1]))
            builder->varying[builder->varying_runs++] = (field_run){field, 0};
        if (changed)
            builder->varying[builder->varying_runs - 1].count++;
    }
    layout->id_bytes = id_bits <= UINT32_MAX ? 4 : 8;
    layout->length_bytes = length_bits <= UINT8_MAX ? 1 : 4;
    layout->records = (uint32_t)(builder->packed.records + builder->totals.count);
    sf_layout_settle(layout);
}

SF_ALWAYS_INLINE size_t record_bytes(const sf_block *layout, sf_totals totals)
{
    return sf_round_up(layout->values_at + (size_t)totals.of[SF_IDS] * layout->id_bytes +
                           totals.of[SF_FLOATS] * sizeof(float) + totals.of[SF_TEXT],
                       layout->id_bytes);
}

SF_ALWAYS_INLINE void write_lengths(const sf_builder *builder, const uint32_t *lengths,
                                    uint8_t *restrict out)
{
    size_t length_bytes = builder->layout->length_bytes;
    for (size_t run = 0; run < builder->varying_runs; run++) {
        const uint32_t *from = lengths + builder->varying[run].first;
        size_t count = builder->varying[run].count;
        if (length_bytes == 1)
            for (size_t i = 0; i < count; i++)
                out[i] = (uint8_t)from[i];
        else
            memcpy(out, from, count * sizeof *from);
        out += count * length_bytes;
    }
    memset(out, 0, 8); /* the padding */
}

/* Copies in whole vectors. What spills over is overwritten by the next part, or is slack. */
SF_ALWAYS_INLINE char *spill(char *to, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += sizeof(sf_u32x8))
        *(sf_u32x8 *)(to + done) = *(const sf_u32x8 *)((const char *)from + done);
    return to + bytes;
}

SF_ALWAYS_INLINE char *spill_narrowed(char *to, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i += 4)
        *(sf_u32x4 *)(to + i * 4) = SF_NARROW(*(const sf_u64x4 *)(ids + i));
    return to + count * 4;
}

SF_ALWAYS_INLINE bool all_narrow(const uint64_t *ids, size_t count)
{
    while (count && ids[count - 1] <= UINT32_MAX)
        count--;
    return count == 0;
}

/* Returns the bytes written. */
SF_ALWAYS_INLINE size_t write_values(char *start, const sf_reservation *from, sf_totals totals,
                                     bool narrow)
{
    char *to = narrow ? spill_narrowed(start, from->ids, totals.of[SF_IDS])
                      : spill(start, from->ids, totals.of[SF_IDS] * sizeof(uint64_t));
    to = spill(to, from->floats, totals.of[SF_FLOATS] * sizeof(float));
    to = spill(to, from->text, totals.of[SF_TEXT]);
    memset(to, 0, 8); /* the padding */
    return (size_t)(to - start);
}

/* ---- Tiles ---- */

/* Hashes the packed run's next records, and meanwhile fetches the memory for the next tile. The
 * room for one more record lies after them. */
SF_ALWAYS_INLINE void hash_packed(sf_builder *builder, char *records, size_t count)
{
    packed_run run = builder->packed;
    size_t ids = builder->regular.of[SF_IDS], id_bytes = ids * run.id_bytes;
    size_t bytes = id_bytes + builder->regular.of[SF_FLOATS] * sizeof(float);
    uint64_t lengths_hash =
        hash_bytes(builder->lengths.at, builder->field_count * sizeof(uint32_t));
    for (char *at = records, *end = at + count * run.stride; at < end; at += run.stride) {
        for (size_t done = 0; done < run.stride; done += SF_CACHE_LINE)
            __builtin_prefetch(end + (at - records) + done, 1, 2);
        sf_reservation wide = {.ids = (uint64_t *)at, .floats = (float *)(at + id_bytes)};
        uint64_t hash = run.id_bytes == 8 && all_narrow(wide.ids, ids)
                            ? hash_bytes(end, write_values(end, &wide, builder->regular, true))
                            : hash_bytes(at, bytes);
        run.digest = sf_digest_join(run.digest, sf_record_hash(lengths_hash, hash), 1);
    }
    builder->packed.digest = run.digest;
}

SF_ALWAYS_INLINE bool pack(sf_builder *builder, const sf_tile *tile)
{
    packed_run *run = &builder->packed;
    size_t ids = tile->count[SF_IDS], floats = tile->count[SF_FLOATS];
    size_t rows = tile->rows, stride = run->stride;
    if (!sf_vec_reserve(&builder->ids,
                        (rows + 1) * stride / sizeof(uint64_t) + SF_RESERVATION_SLACK))
        return false;
    char *out = (char *)builder->ids.at + run->records * stride;
    if (run->id_bytes == 4) {
        sf_interleave_strided(tile->values.at, ids, rows, 8, 4, stride, out);
    } else {
        for (size_t row = 1; floats % 2 && row <= rows; row++)
            memset(out + row * stride - 4, 0, 4); /* the padding */
        sf_interleave_strided(tile->values.at, ids, rows, 8, 8, stride, out);
    }
    sf_interleave_strided(tile->values.at + ids, floats, rows, 4, 4, stride,
                          out + ids * run->id_bytes);
    hash_packed(builder, out, rows);
    run->records += rows;
    builder->ids.count = packed_words(builder);
    return true;
}

/* Whether the tile can go on with the packed run, which it starts if the block is empty. */
static bool joins_packed(sf_builder *builder, const sf_tile *tile, bool is_narrow,
                         const sf_reservation *scratch)
{
    packed_run *run = &builder->packed;
    if (builder->totals.count || tile->count[SF_TEXT] || !tile->are_single[SF_IDS] ||
        !tile->are_single[SF_FLOATS] || !sf_tile_columns(tile))
        return false;
    sf_tile_write_lengths(tile, 1, builder->field_count, scratch);
    if (run->records)
        return (is_narrow || run->id_bytes == 8) &&
               !memcmp(scratch->lengths, builder->lengths.at,
                       builder->field_count * sizeof(uint32_t));
    start_block(builder);
    run->id_bytes = is_narrow ? 4 : 8;
    run->stride =
        sf_round_up(tile->count[SF_IDS] * run->id_bytes + tile->count[SF_FLOATS] * sizeof(float),
                    run->id_bytes);
    return true;
}

SF_TARGET_CLONES bool sf_builder_add_tile(sf_builder *builder, sf_tile *tile)
{
    size_t sums[SF_KINDS];
    bool is_narrow = sf_tile_survey(tile, sums, sf_block_largest(builder->layout));
    sf_reservation reserved;
    if (!sf_builder_reserve(builder, tile->rows, sf_max(sums[SF_IDS], sums[SF_FLOATS]),
                            sums[SF_TEXT], &reserved))
        return false;
    if (joins_packed(builder, tile, is_narrow, &reserved))
        return pack(builder, tile);
    sf_tile_write_lengths(tile, tile->rows, builder->field_count, &reserved);
    sf_tile_write_values(tile, &reserved);
    commit(builder, tile->rows, false);
    return true;
}

/* ---- Sealing ---- */

/* One copy, unless later records made the layout more general. Returns the end. */
static char *write_packed(const sf_builder *builder, sf_block *block)
{
    const packed_run *run = &builder->packed;
    const char *from = (const char *)builder->ids.at;
    char *start = (char *)block + block->records_at, *out = start;
    if (!block->varying && block->id_bytes == run->id_bytes)
        return mempcpy(out, from, run->records * run->stride);
    size_t ids = builder->regular.of[SF_IDS];
    for (size_t row = 0; row < run->records; row++, from += run->stride) {
        if (block->varying)
            write_lengths(builder, builder->lengths.at, (uint8_t *)out);
        char *to = out + block->values_at;
        if (block->id_bytes == run->id_bytes)
            memcpy(to, from, ids * run->id_bytes);
        else
            for (size_t i = 0; i < ids; i++)
                ((uint64_t *)to)[i] = ((const uint32_t *)from)[i];
        to = mempcpy(to + ids * block->id_bytes, from + ids * run->id_bytes,
                     builder->regular.of[SF_FLOATS] * sizeof(float));
        memset(to, 0, 8); /* the padding */
        out += record_bytes(block, builder->regular);
        if (block->varying)
            sf_block_offsets(block)[row + 1] = (uint32_t)(out - start);
    }
    return out;
}

/* Values are hashed where they have just been written, which is nearly always the digest's form. */
SF_TARGET_CLONES static void write_records(const sf_builder *builder, sf_block *block)
{
    const sf_block header = *block;
    sf_reservation from = {.ids = builder->ids.at + packed_words(builder),
                           .floats = builder->floats.at,
                           .text = builder->text.at};
    char *start = (char *)block + header.records_at, *out = write_packed(builder, block);
    uint32_t *offsets = sf_block_offsets(block) + builder->packed.records;
    size_t lengths_bytes = builder->field_count * sizeof(uint32_t);
    uint64_t digest = builder->packed.digest;
    uint64_t regular_hash = hash_bytes(builder->lengths.at, lengths_bytes);

    for (size_t row = 0, rows = builder->totals.count; row < rows; row++) {
        sf_totals totals = builder->totals.at[row];
        const uint32_t *lengths = builder->lengths.at + builder->lengths_at.at[row];
        if (header.varying)
            write_lengths(builder, lengths, (uint8_t *)out);
        char *values = out + header.values_at;
        bool narrow = header.id_bytes == 4 || all_narrow(from.ids, totals.of[SF_IDS]);
        uint64_t hash = sf_record_hash(
            lengths == builder->lengths.at ? regular_hash : hash_bytes(lengths, lengths_bytes),
            hash_bytes(values, write_values(values, &from, totals, narrow)));
        digest = sf_digest_join(digest, hash, 1);
        if (narrow && header.id_bytes == 8)
            write_values(values, &from, totals, false);

        from.ids += totals.of[SF_IDS];
        from.floats += totals.of[SF_FLOATS];
        from.text += totals.of[SF_TEXT];
        out += record_bytes(&header, totals);
        if (header.varying)
            offsets[row + 1] = (uint32_t)(out - start);
    }
    memset(out, 0, SF_BLOCK_SLACK);
    if (builder->appendix.count)
        memcpy(out + SF_BLOCK_SLACK, builder->appendix.at, builder->appendix.count);
    block->digest = digest;
}

sf_result sf_builder_measure(sf_builder *builder, size_t *bytes, sf_error *error)
{
    sf_block *layout = builder->layout;
    *bytes = 0;
    if (!builder->packed.records && !builder->totals.count)
        return SF_OK;
    choose_layout(builder);
    size_t size = layout->records_at + (size_t)layout->records * layout->stride + SF_BLOCK_SLACK +
                  builder->appendix.count;
    if (layout->varying)
        size += builder->packed.records * record_bytes(layout, builder->regular);
    for (size_t row = 0; layout->varying && row < builder->totals.count; row++)
        size += record_bytes(layout, builder->totals.at[row]);
    if (size > UINT32_MAX)
        return sf_fail(error, SF_LIMIT, "a block cannot hold %zu bytes", size);
    *bytes = layout->bytes = (uint32_t)size;
    return SF_OK;
}

void sf_builder_seal(sf_builder *builder, sf_block *block)
{
    sf_block *layout = builder->layout;
    if (block) {
        memset(block, 0, layout->records_at);
        memcpy(block, layout, sf_layout_bytes(layout));
        write_records(builder, block);
    }
    memset(sf_block_largest(layout), 0, layout->fields[SF_IDS] * sizeof(uint64_t));
    memset(builder->changed, 0, builder->field_count * sizeof *builder->changed);
    builder->packed = (packed_run){0};
    builder->totals.count = builder->lengths_at.count = builder->lengths.count = 0;
    builder->ids.count = builder->floats.count = builder->text.count = builder->appendix.count = 0;
}

sf_result sf_builder_seal_into(sf_builder *builder, sf_arena_list *arenas, const sf_block **block,
                               sf_error *error)
{
    size_t bytes;
    void *memory = NULL;
    SF_TRY(sf_builder_measure(builder, &bytes, error));
    if (bytes)
        SF_TRY(sf_arena_list_allocate(arenas, bytes, &memory, error));
    sf_builder_seal(builder, memory);
    *block = memory;
    return SF_OK;
}
