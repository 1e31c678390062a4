/* Three steps, none of which waits on the digits of the token before: split a line, walk its counts
 * to sort its tokens by kind, and convert each kind in bulk for a whole group of lines. */
#include "format/multislot/fast.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/vector_types.h"

/* A fourth kind, whose tokens are sorted out and dropped. */
enum {
    UNUSED = SF_KINDS
};

/* Neighbouring lists of one kind, whose fields are neighbours too, or one slot of fixed length. */
typedef struct {
    uint32_t kind, field, slots;
    uint32_t length;                 /* 0 in a run of lists */
    uint64_t count_text, count_mask; /* that length and a space as text, and its mask */
    bool singles;                    /* on the last line, each list had one value */
} run;

struct sf_multislot_fast {
    const sf_simd_ops *simd;
    SF_VEC(run) runs;
    uint32_t field_count, id_fields, first_text_field;
    bool has_negative; /* among the last lines' ids */
    uint32_t *unused_lengths;
    size_t longest; /* the text that the arrays below have room for */
    SF_VEC(uint32_t) positions;
    SF_VEC(sf_token) tokens[SF_KINDS + 1];
};

static void compile_slot(sf_multislot_fast *fast, const sf_slot *slot)
{
    run next = {.kind = slot->used ? slot->kind : UNUSED, .field = slot->field, .slots = 1};
    if (slot->used && (sf_slot_is_fixed(slot) || slot->kind == SF_TEXT)) {
        char text[16] = "";
        size_t bytes = (size_t)snprintf(text, sizeof text, "%" PRIu32 " ", slot->width);
        next.length = slot->width;
        memcpy(&next.count_text, text, sizeof next.count_text);
        memset(&next.count_mask, 0xFF, sf_min(bytes, sizeof next.count_mask));
        if (bytes > sizeof next.count_text)
            next.count_mask = 0; /* never matches, so the count is read */
    }
    size_t count = fast->runs.count;
    if (count && fast->runs.at[count - 1].kind == next.kind && !fast->runs.at[count - 1].length &&
        !next.length)
        fast->runs.at[count - 1].slots++;
    else
        fast->runs.at[fast->runs.count++] = next;
}

sf_multislot_fast *sf_multislot_fast_new(const sf_schema *schema, const sf_simd_ops *simd,
                                         sf_growth_hook *growth_hook)
{
    sf_multislot_fast *fast = calloc(1, sizeof *fast);
    if (!fast)
        return NULL;
    fast->simd = simd;
    fast->positions.growth_hook = growth_hook;
    for (size_t kind = 0; kind < SF_COUNT(fast->tokens); kind++)
        fast->tokens[kind].growth_hook = growth_hook;
    fast->field_count = schema->field_count;
    fast->id_fields = schema->fields[SF_IDS];
    fast->first_text_field = schema->fields[SF_IDS] + schema->fields[SF_FLOATS];
    fast->unused_lengths = calloc(schema->slots.count, sizeof *fast->unused_lengths);
    fast->runs.at = calloc(schema->slots.count, sizeof(run));
    if (!fast->unused_lengths || !fast->runs.at) {
        sf_multislot_fast_free(fast);
        return NULL;
    }
    for (size_t i = 0; i < schema->slots.count; i++)
        compile_slot(fast, &schema->slots.at[i]);
    return fast;
}

void sf_multislot_fast_free(sf_multislot_fast *fast)
{
    if (!fast)
        return;
    free(fast->runs.at);
    free(fast->unused_lengths);
    free(fast->positions.at);
    for (size_t kind = 0; kind < SF_COUNT(fast->tokens); kind++)
        free(fast->tokens[kind].at);
    free(fast);
}

static bool make_room(sf_multislot_fast *fast, size_t length)
{
    for (size_t kind = 0; kind < SF_COUNT(fast->tokens); kind++)
        if (!sf_vec_reserve(&fast->tokens[kind], length / 2 + SF_VECTOR_SLACK))
            return false;
    if (!sf_vec_reserve(&fast->positions, length + SF_VECTOR_SLACK))
        return false;
    fast->longest = length;
    return true;
}

/* UINT32_MAX unless the token is one to nine digits. */
static inline uint32_t read_count(const char *text, const uint32_t *position)
{
    uint32_t count = 0;
    for (uint32_t at = position[0] + 1; at < position[1]; at++) {
        uint32_t digit = (unsigned char)text[at] - (uint32_t)'0';
        if (digit > 9 || count >= 100000000)
            return UINT32_MAX;
        count = count * 10 + digit;
    }
    return count;
}

/* Eight at a time, whatever the count: most lists are shorter, and then nothing is mispredicted. */
static inline void copy_tokens(sf_token *to, const uint32_t *positions, uint32_t count)
{
    uint32_t done = 0;
    do {
        for (uint32_t end = done + 8; done != end; done += 4) {
            sf_u32x4 before = *(const sf_u32x4 *)(positions + done),
                     after = *(const sf_u32x4 *)(positions + done + 1);
            *(sf_u64x4 *)(to + done) = SF_WIDEN(before) | SF_WIDEN(after) << 32;
        }
    } while (done < count);
}

/* Speculates that each of four or more counts is 1, and checks that once, not at every slot. */
static inline bool take_singles(const char *text, const uint32_t *position, size_t slots,
                                uint32_t *lengths, sf_token *tokens)
{
    uint32_t wrong = 0;
    for (size_t slot = 0;; slot = sf_min(slot + 4, slots - 4)) { /* the last four may overlap */
        for (size_t i = 0; i < 4; i++) {
            uint32_t pair; /* and two bytes more, which are dropped at the end */
            memcpy(&pair, text + position[2 * (slot + i)] + 1, sizeof pair);
            wrong |= pair ^ ('1' | ' ' << 8);
        }
        memcpy(tokens + slot, position + 2 * slot + 1, 4 * sizeof *tokens);
        *(sf_u32x4 *)(lengths + slot) = (sf_u32x4){1, 1, 1, 1};
        if (slot == slots - 4)
            return (uint16_t)wrong == 0;
    }
}

/* `position` is the separator before the run's first count, and `last` the one that ends the line.
 * Returns the separator after the run, or NULL. */
static inline const uint32_t *walk_lists(const char *text, const uint32_t *position,
                                         const uint32_t *last, uint32_t slots, uint32_t *lengths,
                                         sf_token **tokens)
{
    sf_token *out = *tokens;
    for (const uint32_t *end = lengths + slots; lengths < end; lengths++) {
        if (SF_LIKELY(position + 1 < last && memcmp(text + *position + 1, "1 ", 2) == 0)) {
            memcpy(out++, position + 1, sizeof *out);
            position += 2;
            *lengths = 1;
            continue;
        }
        uint32_t count = position < last ? read_count(text, position) : UINT32_MAX;
        if (count >= (size_t)(last - position))
            return NULL;
        copy_tokens(out, position + 1, count);
        out += count;
        position += count + 1;
        *lengths = count;
    }
    *tokens = out;
    return position;
}

static inline const uint32_t *walk_run(run *slots, const char *text, const uint32_t *position,
                                       const uint32_t *last, uint32_t *lengths, sf_token **tokens)
{
    size_t left = (size_t)(last - position), length = slots->length;
    if (length) {
        uint64_t count;
        memcpy(&count, text + *position + 1, sizeof count);
        if (length >= left || ((count & slots->count_mask) != slots->count_text &&
                               read_count(text, position) != length))
            return NULL;
        *lengths = slots->length;
        if (length == 1)
            memcpy(*tokens, position + 1, sizeof **tokens);
        else
            copy_tokens(*tokens, position + 1, slots->length);
        *tokens += length;
        return position + 1 + length;
    }
    size_t singles = 2 * (size_t)slots->slots;
    if (slots->singles && singles <= left &&
        take_singles(text, position, slots->slots, lengths, *tokens)) {
        *tokens += slots->slots;
        return position + singles;
    }
    const uint32_t *after = walk_lists(text, position, last, slots->slots, lengths, tokens);
    slots->singles = slots->slots >= 4 && after && (size_t)(after - position) == singles;
    return after;
}

static uint32_t copy_text(const char *text, const sf_token *tokens, const sf_token *end,
                          uint32_t *lengths, char *out)
{
    uint32_t total = 0;
    for (; tokens < end; tokens++) {
        uint32_t length = *lengths++ = tokens->after - tokens->before - 1;
        memcpy(out + total, text + tokens->before + 1, length);
        total += length;
    }
    return total;
}

SF_TARGET_CLONES bool sf_multislot_fast_parse(sf_multislot_fast *fast, const sf_line *lines,
                                              size_t count, const sf_reservation *reserved)
{
    const char *text = lines->start - 1; /* position 0 is the separator before the first token */
    size_t length = (size_t)(lines[count - 1].end - text);
    if (length > fast->longest && !make_room(fast, length))
        return false;
    sf_token *ends[SF_KINDS + 1] = {fast->tokens[SF_IDS].at, fast->tokens[SF_FLOATS].at};
    uint32_t *lengths = reserved->lengths;
    char *strings = reserved->text;

    for (size_t line = 0; line < count; line++, lengths += fast->field_count) {
        const uint32_t *position = fast->positions.at;
        const uint32_t *last =
            position + fast->simd->split_words(text, (uint32_t)(lines[line].start - text),
                                               (uint32_t)(lines[line].end - text),
                                               fast->positions.at);
        const sf_token *ids = ends[SF_IDS], *floats = ends[SF_FLOATS];
        ends[SF_TEXT] = fast->tokens[SF_TEXT].at;
        ends[UNUSED] = fast->tokens[UNUSED].at;
        for (run *r = fast->runs.at, *end = r + fast->runs.count; position && r < end; r++)
            position = walk_run(r, text, position, last,
                                r->kind == UNUSED ? fast->unused_lengths : lengths + r->field,
                                &ends[r->kind]);
        if (position != last)
            return false;
        uint32_t bytes = copy_text(text, fast->tokens[SF_TEXT].at, ends[SF_TEXT],
                                   lengths + fast->first_text_field, strings);
        strings += bytes;
        reserved->totals[line] = (sf_totals){
            {(uint32_t)(ends[SF_IDS] - ids), (uint32_t)(ends[SF_FLOATS] - floats), bytes}};
    }
    sf_token *ids = fast->tokens[SF_IDS].at, *floats = fast->tokens[SF_FLOATS].at;
    fast->has_negative = false;
    return fast->simd->parse_ids(text, ids, (size_t)(ends[SF_IDS] - ids), reserved->ids,
                                 &fast->has_negative) &&
           fast->simd->parse_floats(text, floats, (size_t)(ends[SF_FLOATS] - floats),
                                    reserved->floats);
}

bool sf_multislot_fast_count_wrapped(const sf_multislot_fast *fast, const sf_line *lines,
                                     size_t count, const sf_reservation *reserved,
                                     sf_parse_stats *stats)
{
    const char *text = lines->start - 1;
    const sf_token *tokens = fast->tokens[SF_IDS].at;
    for (size_t line = 0, nth = 0; fast->has_negative && line < count; line++) {
        const uint32_t *lengths = reserved->lengths + line * fast->field_count;
        for (size_t field = 0; field < fast->id_fields; field++) {
            uint64_t wrapped = 0;
            for (size_t end = nth + lengths[field]; nth < end; nth++)
                wrapped += (text[tokens[nth].before + 1] == '-') & (reserved->ids[nth] != 0);
            if (!sf_parse_stats_add_values(stats, field, (sf_value_stats){.wrapped = wrapped}))
                return false;
        }
    }
    return true;
}
