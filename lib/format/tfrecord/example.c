#include "format/tfrecord/example.h"

#include <string.h>

enum {
    VARINT = 0,
    FIXED64 = 1,
    LENGTH_DELIMITED = 2,
    FIXED32 = 5,
};

#define TAG(number, wire_type) ((number) << 3 | (wire_type))
#define MESSAGE(number) TAG(number, LENGTH_DELIMITED)

/* ---- Protobuf ---- */

typedef struct {
    uint64_t tag;
    sf_line bytes; /* of the value, without any length before it */
} field;

static inline bool malformed(sf_line *message)
{
    *message = (sf_line){0};
    return false;
}

SF_ALWAYS_INLINE bool take_varint(sf_line *message, uint64_t *value)
{
    const uint8_t *at = (const uint8_t *)message->start, *end = (const uint8_t *)message->end;
    if (SF_LIKELY(at < end && *at < 0x80)) {
        *value = *at;
        message->start++;
        return true;
    }
    *value = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*at & 0x7F) << shift;
        if (*at++ < 0x80) {
            message->start = (const char *)at;
            return true;
        }
    }
    return malformed(message);
}

/* False at the end too. */
SF_ALWAYS_INLINE bool take_field(sf_line *message, field *out)
{
    uint64_t bytes;
    if (message->start == message->end || !take_varint(message, &out->tag))
        return false;
    if (SF_LIKELY(out->tag % 8 == LENGTH_DELIMITED)) {
        if (!take_varint(message, &bytes))
            return false;
    } else if (out->tag % 8 == VARINT) {
        sf_line after = *message;
        if (!take_varint(&after, &bytes))
            return malformed(message);
        bytes = (uint64_t)(after.start - message->start);
    } else if (out->tag % 8 == FIXED32 || out->tag % 8 == FIXED64) {
        bytes = out->tag % 8 == FIXED32 ? 4 : 8;
    } else {
        return malformed(message);
    }
    if (out->tag < TAG(1, 0) || bytes > (uint64_t)(message->end - message->start))
        return malformed(message);
    out->bytes = (sf_line){message->start, message->start + bytes};
    message->start += bytes;
    return true;
}

/* ---- Examples ---- */

static bool read_entry(sf_line entry, sf_named_feature *feature)
{
    feature->name = feature->value = (sf_line){entry.start, entry.start};
    for (field each; take_field(&entry, &each);) {
        if (each.tag == MESSAGE(1))
            feature->name = each.bytes;
        else if (each.tag == MESSAGE(2))
            feature->value = each.bytes;
    }
    return entry.start != NULL;
}

bool sf_example_next_map(sf_example *example)
{
    for (field each; example->entries.start == example->entries.end;) {
        if (!take_field(&example->rest, &each))
            return false;
        if (each.tag == MESSAGE(1) || each.tag == MESSAGE(2))
            example->entries = each.bytes;
        example->in_lists = each.tag == MESSAGE(2);
    }
    return true;
}

bool sf_example_next_entry(sf_example *example, sf_named_feature *feature)
{
    feature->is_list = example->in_lists;
    for (field each; take_field(&example->entries, &each);) {
        if (each.tag != MESSAGE(1))
            continue;
        if (read_entry(each.bytes, feature))
            return true;
        malformed(&example->entries);
    }
    return example->entries.start ? false : malformed(&example->rest);
}

bool sf_example_next(sf_example *example, sf_named_feature *feature)
{
    while (sf_example_next_map(example))
        if (sf_example_next_entry(example, feature))
            return true;
    return false;
}

bool sf_feature_list_next(sf_line *steps, sf_line *feature)
{
    for (field each; take_field(steps, &each);) {
        if (each.tag == MESSAGE(1)) {
            *feature = each.bytes;
            return true;
        }
    }
    return false;
}

/* ---- Values. Each of these returns the end of its cells, or NULL. ---- */

static sf_cell *decode_bytes(sf_line list, const char *text, sf_cell *cells)
{
    for (field each; take_field(&list, &each);)
        if (each.tag == MESSAGE(1))
            cells++->token = (sf_token){(uint32_t)(each.bytes.start - 1 - text),
                                        (uint32_t)(each.bytes.end - text)};
    return list.start ? cells : NULL;
}

/* Numbers may be packed or not, and an unpacked one has the bytes of a packed run of one. */
static sf_cell *decode_floats(sf_line list, sf_cell *cells)
{
    for (field each; take_field(&list, &each);) {
        if (each.tag != MESSAGE(1) && each.tag != TAG(1, FIXED32))
            continue;
        if ((each.bytes.end - each.bytes.start) % 4)
            return NULL;
        for (const char *at = each.bytes.start; at < each.bytes.end; at += 4) {
            float value;
            memcpy(&value, at, sizeof value);
            cells++->real = value;
        }
    }
    return list.start ? cells : NULL;
}

static sf_cell *decode_integers(sf_line list, sf_cell *cells)
{
    for (field each; take_field(&list, &each);) {
        if (each.tag != MESSAGE(1) && each.tag != TAG(1, VARINT))
            continue;
        while (each.bytes.start < each.bytes.end)
            if (!take_varint(&each.bytes, &cells++->whole))
                return NULL;
    }
    return list.start ? cells : NULL;
}

/* As in protobuf, a second list of the same type adds to the first, and of another replaces it. */
bool sf_feature_decode(sf_line feature, const char *text, sf_cell_type *type, sf_cell *cells,
                       size_t *count)
{
    sf_cell *end = cells;
    uint64_t last_tag = 0;
    for (field each; end && take_field(&feature, &each);) {
        sf_cell *from = each.tag == last_tag ? end : cells;
        if (each.tag == MESSAGE(3)) {
            *type = SF_SIGNED;
            end = decode_integers(each.bytes, from);
        } else if (each.tag == MESSAGE(2)) {
            *type = SF_REALS;
            end = decode_floats(each.bytes, from);
        } else if (each.tag == MESSAGE(1)) {
            *type = SF_TOKENS;
            end = decode_bytes(each.bytes, text, from);
        } else {
            continue;
        }
        last_tag = each.tag;
    }
    *count = end ? (size_t)(end - cells) : 0;
    return end && feature.start;
}
