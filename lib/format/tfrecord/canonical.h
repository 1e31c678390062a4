/* The fast path of example.h. Protobuf's writers give nearly every feature the same form: no
 * unknown field, the name first, lengths of one byte, and one string or one packed run of numbers.
 *
 *     0A n | 0A k name | 12 p+4 | kind p+2 | 0A p values
 *
 * The six bytes before the values then follow from p and the kind, and one comparison checks them
 * all. Each function declines any other form, and may read a few bytes past its message. */
#pragma once

#include <string.h>

#include "base/vector_types.h"
#include "format/tfrecord/example.h"

enum {
    SF_FIRST_FIELD = 0x0A, /* the tags of length-delimited fields */
    SF_SECOND_FIELD = 0x12,
    SF_THIRD_FIELD = 0x1A,
    SF_CANONICAL_HEAD = 6, /* bytes */
};

typedef struct {
    sf_line values; /* not empty */
    sf_cell_type type;
} sf_canonical_feature;

static inline uint64_t sf_load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* For a Feature that is the field `tag`, and takes `bytes` with that tag and its length. */
SF_ALWAYS_INLINE bool sf_canonical_field(const char *at, size_t bytes, uint64_t tag,
                                         sf_canonical_feature *out)
{
    uint64_t head = sf_load_word(at) & 0xFFFFFFFFFFFF, kind = head >> 16 & 0xFF;
    uint64_t p = bytes - SF_CANONICAL_HEAD;
    uint64_t tags = tag | kind << 16 | (uint64_t)SF_FIRST_FIELD << 32;
    out->values = (sf_line){at + SF_CANONICAL_HEAD, at + bytes};
    out->type = kind == SF_THIRD_FIELD ? SF_SIGNED : kind == SF_SECOND_FIELD ? SF_REALS : SF_TOKENS;
    return bytes > SF_CANONICAL_HEAD && p + 4 < 0x80 &&
           head == (tags | (p + 4) << 8 | (p + 2) << 24 | p << 40) &&
           (out->type != SF_TOKENS || kind == SF_FIRST_FIELD);
}

/* The next entry of a Features, which has a name. It ends where its values do. */
SF_ALWAYS_INLINE bool sf_canonical_entry(sf_line entries, sf_line *name, sf_canonical_feature *out)
{
    const uint8_t *at = (const uint8_t *)entries.start;
    size_t bytes = 2 + (size_t)at[1], name_bytes = at[3];
    if (at[0] != SF_FIRST_FIELD || at[1] >= 0x80 || at[2] != SF_FIRST_FIELD || !name_bytes ||
        4 + name_bytes >= bytes || bytes > (size_t)(entries.end - entries.start))
        return false;
    *name = (sf_line){entries.start + 4, entries.start + 4 + name_bytes};
    return sf_canonical_field(name->end, bytes - 4 - name_bytes, SF_SECOND_FIELD, out);
}

/* Matches the entries that have one name and type. Their bytes before the values differ only in
 * the four lengths, and each of those is the first plus a constant. */
typedef struct {
    sf_u8x32 bytes, mask, lengths; /* `bytes` is for a first length of 0 */
    uint32_t head_bytes;           /* 0 in a pattern that matches nothing */
    sf_cell_type type;
} sf_entry_pattern;

/* From the entry at `at`, which is canonical. */
static inline void sf_entry_pattern_init(sf_entry_pattern *pattern, const char *at,
                                         const sf_canonical_feature *feature)
{
    size_t head = (size_t)(feature->values.start - at);
    *pattern = (sf_entry_pattern){.type = feature->type};
    if (head > sizeof pattern->bytes)
        return;
    pattern->head_bytes = (uint32_t)head;
    for (size_t i = 0; i < head; i++) {
        bool is_length = i == 1 || i == head - 5 || i == head - 3 || i == head - 1;
        pattern->mask[i] = 0xFF;
        pattern->lengths[i] = is_length ? 0xFF : 0;
        pattern->bytes[i] = (uint8_t)(at[i] - (is_length ? at[1] : 0));
    }
}

/* As sf_canonical_entry, if the entry matches. */
SF_ALWAYS_INLINE bool sf_entry_pattern_match(const sf_entry_pattern *pattern, sf_line entries,
                                             sf_canonical_feature *out)
{
    uint8_t length = (uint8_t)entries.start[1];
    sf_u8x32 bytes = *(const sf_u8x32 *)entries.start - (length & pattern->lengths);
    sf_u64x4 wrong = (sf_u64x4)((bytes & pattern->mask) ^ pattern->bytes);
    size_t size = 2 + (size_t)length;
    if ((wrong[0] | wrong[1] | wrong[2] | wrong[3]) || !pattern->head_bytes || length >= 0x80 ||
        size <= pattern->head_bytes || size > (size_t)(entries.end - entries.start))
        return false;
    out->values = (sf_line){entries.start + pattern->head_bytes, entries.start + size};
    out->type = pattern->type;
    return true;
}

/* The next step of a FeatureList, like sf_canonical_entry. */
SF_ALWAYS_INLINE bool sf_canonical_step(sf_line steps, sf_canonical_feature *out)
{
    size_t bytes = 2 + (size_t)(uint8_t)steps.start[1];
    return bytes <= (size_t)(steps.end - steps.start) &&
           sf_canonical_field(steps.start, bytes, SF_FIRST_FIELD, out);
}

/* Decodes a varint's first eight bytes by SWAR, since its length is unpredictable. */
SF_ALWAYS_INLINE size_t sf_canonical_integers(sf_line values, sf_cell *cells)
{
    size_t count = 0;
    const char *at = values.start;
    do {
        uint64_t word = sf_load_word(at), stops = ~word & 0x8080808080808080;
        word &= stops ^ (stops - 1);
        word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
        word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
        word = (word & 0x0FFFFFFF) | (word >> 32) << 28;
        if (SF_LIKELY(stops)) {
            at += (unsigned)__builtin_ctzll(stops) / 8 + 1;
        } else {
            uint64_t ninth = (uint8_t)at[8], tenth = (uint8_t)at[9] & -(ninth >> 7);
            if (tenth >= 0x80)
                return 0;
            word |= (ninth & 0x7F) << 56 | tenth << 63;
            at += 9 + (ninth >> 7);
        }
        cells[count++].whole = word;
    } while (at < values.end);
    return at == values.end ? count : 0;
}

/* As sf_feature_decode. Returns the count of cells, or 0 to decline. */
SF_ALWAYS_INLINE size_t sf_canonical_decode(const sf_canonical_feature *feature, const char *text,
                                            sf_cell *cells)
{
    sf_line values = feature->values;
    size_t bytes = (size_t)(values.end - values.start);
    if (feature->type == SF_SIGNED)
        return sf_canonical_integers(values, cells);
    if (feature->type == SF_TOKENS) {
        cells->token =
            (sf_token){(uint32_t)(values.start - 1 - text), (uint32_t)(values.end - text)};
        return 1;
    }
    for (size_t i = 0; i < bytes / sizeof(float); i++) {
        float value;
        memcpy(&value, values.start + i * sizeof value, sizeof value);
        cells[i].real = value;
    }
    return bytes % sizeof(float) ? 0 : bytes / sizeof(float);
}
