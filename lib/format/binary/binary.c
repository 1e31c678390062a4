/* multislot-binary: for each slot of each record, a uint16 n and then n items, unpadded.
 *
 * The items are uint64 ids, float32s, or a prefix's bytes. A used slot with an inferred dimension
 * starts with that dimension, as a uint64 which n counts. Paddle also writes one, of 1, for the
 * batch's -1 in a fixed shape, and that is accepted. */
#include <inttypes.h>

#include "format/format.h"

enum {
    GROUP = 32, /* records in one reservation */
    BURST = 8,  /* ids in one copy, which reads less than SF_TEXT_MARGIN too far */
    ONE_ID = sizeof(uint16_t) + sizeof(uint64_t),
};

/* A count may be read up to SF_TEXT_MARGIN past the end; the walk then stops. */
static inline uint32_t count_at(const char *at)
{
    uint16_t count;
    memcpy(&count, at, sizeof count);
    return count;
}

static inline bool has_extent(const sf_slot *slot, uint32_t count)
{
    return slot->used && slot->dense && (slot->inferred ? count > 0 : count == slot->width + 1);
}

/* Whether each of the lists has one id. If some have not, the last count seldom seems to be 1. */
SF_ALWAYS_INLINE bool are_single(const char *at, const char *end, size_t lists)
{
    if (lists * ONE_ID > (size_t)(end - at) || count_at(at + (lists - 1) * ONE_ID) != 1)
        return false;
    uint32_t differences = 0;
#pragma GCC unroll 8
    for (size_t list = 0; list < lists; list++)
        differences |= count_at(at + list * ONE_ID) ^ 1;
    return !differences;
}

SF_ALWAYS_INLINE uint64_t *copy_singles(const char *at, size_t lists, uint32_t *restrict lengths,
                                        uint64_t *restrict ids)
{
    for (size_t list = 0; list < lists; list++)
        lengths[list] = 1;
#pragma GCC unroll 8
    for (size_t list = 0; list < lists; list++)
        memcpy(ids + list, at + list * ONE_ID + sizeof(uint16_t), sizeof *ids);
    return ids + lists;
}

/* Walks a run of id lists, and with `ids` also copies them. Returns the end of the run, which is
 * past `end` if the run is cut off. The branch lets the processor run ahead, instead of waiting for
 * each count to find the next. */
SF_ALWAYS_INLINE const char *walk_lists(const char *at, const char *end, uint32_t lists,
                                        uint32_t *lengths, uint64_t **ids)
{
    uint64_t *to = ids ? *ids : NULL;
    if (are_single(at, end, lists)) {
        if (ids)
            *ids = copy_singles(at, lists, lengths, to);
        return at + (size_t)lists * ONE_ID;
    }
    for (uint32_t list = 0; list < lists && at <= end; list++) {
        size_t count = count_at(at);
        if (ids)
            lengths[list] = (uint32_t)count;
        if (SF_LIKELY(count == 1)) {
            if (ids)
                memcpy(to++, at + sizeof(uint16_t), sizeof *to);
            at += ONE_ID;
            __asm__("" : "+r"(at));
            continue;
        }
        const char *from = at + sizeof(uint16_t);
        at = from + count * sizeof *to;
        if (!ids || at > end)
            continue;
        for (size_t done = 0; done < count; done += BURST)
            memcpy(to + done, from + done * sizeof *to, BURST * sizeof *to);
        to += count;
    }
    if (ids)
        *ids = to;
    return at;
}

/* The bytes of the record at `data`; more than `bytes` if it is cut off. */
static inline size_t measure(const sf_schema *schema, const char *data, size_t bytes)
{
    const char *at = data, *end = data + bytes;
    for (const sf_slot *slot = schema->slots.at, *last = slot + schema->slots.count;
         slot < last && at <= end;) {
        if (slot->id_lists) {
            at = walk_lists(at, end, slot->id_lists, NULL, NULL);
            slot += slot->id_lists;
            continue;
        }
        uint32_t count = count_at(at), extents = has_extent(slot, count);
        at += sizeof(uint16_t) + extents * sizeof(uint64_t) +
              (size_t)(count - extents) * sf_value_bytes(slot->kind);
        slot++;
    }
    return (size_t)(at - data);
}

static size_t whole_records(const void *schema, const char *data, size_t bytes, uint64_t *records)
{
    size_t whole = 0;
    for (size_t size; (size = measure(schema, data + whole, bytes - whole)) <= bytes - whole;
         ++*records)
        whole += size;
    return whole;
}

static sf_result check_extent(const sf_slot *slot, const char *at, uint32_t values, sf_error *why)
{
    uint64_t extent;
    memcpy(&extent, at, sizeof extent);
    if (extent <= values && extent * slot->width == values)
        return SF_OK;
    if (!slot->inferred)
        return sf_check_span(slot, (sf_span){.at = at, .length = values + 1}, why);
    return sf_fail(why, SF_DATA,
                   "slot '%s': the inferred dimension is %" PRIu64 ", but there are %" PRIu32
                   " values",
                   slot->name, extent, values);
}

/* Appends to the reservation, and advances it. SF_END if the record is cut off. */
static inline sf_result parse_record(const sf_schema *schema, const char **start, const char *end,
                                     sf_reservation *reserved, sf_error *why)
{
    const char *at = *start;
    uint64_t *ids = reserved->ids;
    char *to[SF_KINDS] = {NULL, (char *)reserved->floats, reserved->text};
    uint32_t *lengths = reserved->lengths;
    for (const sf_slot *slot = schema->slots.at, *last = slot + schema->slots.count; slot < last;
         slot++) {
        if (slot->id_lists) {
            if ((at = walk_lists(at, end, slot->id_lists, lengths + slot->field, &ids)) > end)
                return SF_END;
            slot += slot->id_lists - 1;
            continue;
        }
        uint32_t count = count_at(at), extents = has_extent(slot, count);
        size_t head = sizeof(uint16_t) + extents * sizeof(uint64_t),
               bytes = (size_t)(count - extents) * sf_value_bytes(slot->kind);
        if (head + bytes > (size_t)(end - at))
            return SF_END;
        if (extents)
            SF_TRY(check_extent(slot, at + sizeof(uint16_t), count - 1, why));
        if (slot->used) {
            to[SF_IDS] = (char *)ids;
            memcpy(to[slot->kind], at + head, bytes);
            lengths[slot->field] = count - extents;
            sf_span span = {.at = at + head, .length = count - extents};
            SF_TRY(sf_check_span(slot, span, why));
            to[slot->kind] += bytes;
            ids = (uint64_t *)to[SF_IDS];
        }
        at += head + bytes;
    }
    *reserved->totals = (sf_totals){{(uint32_t)(ids - reserved->ids),
                                     (uint32_t)((float *)to[SF_FLOATS] - reserved->floats),
                                     (uint32_t)(to[SF_TEXT] - reserved->text)}};
    *reserved = (sf_reservation){.lengths = lengths + schema->field_count,
                                 .totals = reserved->totals + 1,
                                 .ids = ids,
                                 .floats = (float *)to[SF_FLOATS],
                                 .text = to[SF_TEXT]};
    *start = at;
    return SF_OK;
}

/* Takes records until the group is full or one is bad. */
static sf_result parse_group(sf_record_writer *writer, const char **at, const char *end,
                             sf_error *error)
{
    const sf_schema *schema = writer->input_schema;
    sf_reservation reserved;
    if (!sf_record_writer_reserve(writer, GROUP, (size_t)(end - *at) / sizeof(float),
                                  (size_t)(end - *at), &reserved))
        return sf_fail_memory(error);
    sf_reservation next = reserved;
    uint64_t lines[GROUP];
    size_t count = 0, most = sf_record_writer_group(writer, GROUP);
    sf_error why;
    sf_result result = SF_OK;
    while (result == SF_OK && count < most && *at < end) {
        lines[count] = ++writer->stats->lines;
        if (sf_record_writer_wants(writer) &&
            (result = parse_record(schema, at, end, &next, &why)) == SF_OK) {
            count++;
            continue;
        }
        size_t size = measure(schema, *at, (size_t)(end - *at));
        if (size > (size_t)(end - *at))
            return sf_fail(
                error, SF_DATA,
                "the last record is cut off, or the file is not multislot-binary with these slots");
        *at += size;
    }
    bool kept = sf_record_writer_keep(writer, &reserved, count, lines) &&
                (result == SF_OK ||
                 sf_parse_stats_reject(writer->stats, writer->stats->lines, why.message));
    return kept ? SF_OK : sf_fail_memory(error);
}

/* Fails if the split ends within a record. */
static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    for (const char *at = split->chunk.text, *end = at + split->chunk.bytes;
         at < end && !sf_record_writer_stops_at(&parser->writer, at);)
        SF_TRY(parse_group(&parser->writer, &at, end, error));
    return SF_OK;
}

static sf_framing framing(const sf_format_spec *spec, const sf_schema *input_schema)
{
    return (sf_framing){.whole = whole_records, .context = input_schema, .is_binary = true};
}

const sf_format_ops sf_format_multislot_binary = {
    .name = "multislot-binary",
    .stored_id = 1,
    .framing = framing,
    .parse = parse,
};
