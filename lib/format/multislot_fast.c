/* Three passes over a line, none of which waits on the digits of the token before: split it, walk
 * the counts to sort its tokens by kind, and convert each kind in bulk. */
#include <stdlib.h>
#include <string.h>

#include "format/multislot.h"
#include "format/vector.h"

#ifdef __x86_64__

#include <emmintrin.h>

/* A fourth kind, whose tokens are sorted out and dropped. */
enum {
    UNUSED = SF_KINDS
};

/* Neighbouring slots of one kind; their fields are neighbours too. */
typedef struct {
    uint32_t kind, field, slots;
    bool singles; /* on the last line, each had one value */
} run;

typedef struct {
    uint32_t field, length;
} required_length;

struct sf_multislot_fast {
    SF_VEC(run) runs;
    SF_VEC(required_length) required;
    uint32_t first_text_field;
    uint32_t *unused_lengths;
    size_t longest; /* the line that the arrays below have room for */
    SF_VEC(uint32_t) places;
    SF_VEC(sf_token) tokens[SF_KINDS + 1];
};

bool sf_multislot_fast_available(void)
{
    return sf_vector_available();
}

static bool compile_slot(sf_multislot_fast *fast, const sf_slot *slot)
{
    uint32_t kind = slot->used ? slot->kind : UNUSED;
    if (slot->used && (slot->dense || slot->kind == SF_TEXT) &&
        !sf_vec_push(&fast->required, ((required_length){slot->field, slot->width})))
        return false;
    if (fast->runs.count == 0 || fast->runs.at[fast->runs.count - 1].kind != kind)
        return sf_vec_push(&fast->runs, ((run){kind, slot->field, 1, false}));
    fast->runs.at[fast->runs.count - 1].slots++;
    return true;
}

sf_multislot_fast *sf_multislot_fast_new(const sf_schema *schema)
{
    sf_multislot_fast *fast = calloc(1, sizeof *fast);
    if (!fast)
        return NULL;
    fast->first_text_field = schema->fields[SF_IDS] + schema->fields[SF_FLOATS];
    fast->unused_lengths = calloc(schema->slots.count, sizeof *fast->unused_lengths);
    bool compiled = fast->unused_lengths != NULL;
    for (size_t i = 0; compiled && i < schema->slots.count; i++)
        compiled = compile_slot(fast, &schema->slots.at[i]);
    if (compiled)
        return fast;
    sf_multislot_fast_free(fast);
    return NULL;
}

void sf_multislot_fast_free(sf_multislot_fast *fast)
{
    if (!fast)
        return;
    free(fast->runs.at);
    free(fast->required.at);
    free(fast->unused_lengths);
    free(fast->places.at);
    for (size_t kind = 0; kind < SF_COUNT(fast->tokens); kind++)
        free(fast->tokens[kind].at);
    free(fast);
}

static bool make_room(sf_multislot_fast *fast, size_t length)
{
    for (size_t kind = 0; kind < SF_COUNT(fast->tokens); kind++)
        if (!sf_vec_reserve(&fast->tokens[kind], length / 2 + SF_VECTOR_SLACK))
            return false;
    if (!sf_vec_reserve(&fast->places, length + SF_VECTOR_SLACK))
        return false;
    fast->longest = length;
    return true;
}

/* UINT32_MAX unless it is one to nine digits. */
static inline uint32_t read_count(const char *text, const uint32_t *place)
{
    uint32_t count = 0;
    for (uint32_t at = place[0] + 1; at < place[1]; at++) {
        uint32_t digit = (unsigned char)text[at] - (uint32_t)'0';
        if (digit > 9 || count >= 100000000)
            return UINT32_MAX;
        count = count * 10 + digit;
    }
    return count;
}

/* Eight at a time, whatever the count: most lists are shorter, and then nothing is mispredicted. */
static inline void copy_tokens(sf_token *to, const uint32_t *places, uint32_t count)
{
    uint32_t done = 0;
    do {
        for (uint32_t end = done + 8; done != end; done += 4) {
            __m128i before = _mm_loadu_si128((const __m128i *)(places + done));
            __m128i after = _mm_loadu_si128((const __m128i *)(places + done + 1));
            _mm_storeu_si128((__m128i *)(to + done), _mm_unpacklo_epi32(before, after));
            _mm_storeu_si128((__m128i *)(to + done + 2), _mm_unpackhi_epi32(before, after));
        }
    } while (done < count);
}

/* Bets that each of four or more counts is 1, and checks the bet once, not at every slot. */
static inline bool take_singles(const char *text, const uint32_t *place, size_t slots,
                                uint32_t *lengths, sf_token *tokens)
{
    uint32_t wrong = 0;
#pragma GCC unroll 8
    for (size_t slot = 0; slot < slots; slot++) {
        uint16_t pair;
        memcpy(&pair, text + place[2 * slot] + 1, sizeof pair);
        wrong |= pair ^ (uint32_t)('1' | ' ' << 8);
    }
    for (size_t next = 0; next < slots; next += 4) {
        size_t slot = sf_min(next, slots - 4); /* the last four may overlap those before */
        memcpy(tokens + slot, place + 2 * slot + 1, 4 * sizeof *tokens);
        _mm_storeu_si128((__m128i *)(lengths + slot), _mm_set1_epi32(1));
    }
    return !wrong;
}

/* `place` is the separator before the run's first count, and `last` the one that ends the line.
 * Returns the separator after the run, or NULL. */
static inline const uint32_t *walk_run(const char *text, const uint32_t *place,
                                       const uint32_t *last, uint32_t slots, uint32_t *lengths,
                                       sf_token **tokens)
{
    sf_token *out = *tokens;
    for (const uint32_t *end = lengths + slots; lengths < end; lengths++) {
        if (SF_LIKELY(place + 1 < last && memcmp(text + *place + 1, "1 ", 2) == 0)) {
            memcpy(out++, place + 1, sizeof *out);
            place += 2;
            *lengths = 1;
            continue;
        }
        uint32_t count = place < last ? read_count(text, place) : UINT32_MAX;
        if (count >= (size_t)(last - place))
            return NULL;
        copy_tokens(out, place + 1, count);
        out += count;
        place += count + 1;
        *lengths = count;
    }
    *tokens = out;
    return place;
}

static uint32_t copy_text(const char *text, const sf_token *tokens, size_t count, uint32_t *lengths,
                          char *out)
{
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++) {
        lengths[i] = tokens[i].after - tokens[i].before - 1;
        memcpy(out + total, text + tokens[i].before + 1, lengths[i]);
        total += lengths[i];
    }
    return total;
}

bool sf_multislot_fast_parse(sf_multislot_fast *fast, sf_line line, const sf_draft *draft,
                             uint32_t totals[SF_KINDS])
{
    const char *text = line.start - 1; /* place 0 is the separator before the first token */
    size_t length = (size_t)(line.end - text);
    if (length > fast->longest && !make_room(fast, length))
        return false;
    const uint32_t *place = fast->places.at;
    fast->places.at[0] = 0;
    const uint32_t *last = place + sf_vector_split(text, length, fast->places.at + 1);

    sf_token *ends[SF_KINDS + 1];
    for (size_t kind = 0; kind < SF_COUNT(ends); kind++)
        ends[kind] = fast->tokens[kind].at;
    for (run *r = fast->runs.at, *end = r + fast->runs.count; place && r < end; r++) {
        uint32_t *lengths = r->kind == UNUSED ? fast->unused_lengths : draft->lengths + r->field;
        const uint32_t *after_singles = place + 2 * (size_t)r->slots;
        if (r->singles && after_singles <= last &&
            take_singles(text, place, r->slots, lengths, ends[r->kind])) {
            ends[r->kind] += r->slots;
            place = after_singles;
        } else {
            place = walk_run(text, place, last, r->slots, lengths, &ends[r->kind]);
            r->singles = r->slots >= 4 && place == after_singles;
        }
    }
    if (place != last)
        return false;
    for (size_t i = 0; i < fast->required.count; i++)
        if (draft->lengths[fast->required.at[i].field] != fast->required.at[i].length)
            return false;

    for (size_t kind = 0; kind < SF_KINDS; kind++)
        totals[kind] = (uint32_t)(ends[kind] - fast->tokens[kind].at);
    totals[SF_TEXT] = copy_text(text, fast->tokens[SF_TEXT].at, totals[SF_TEXT],
                                draft->lengths + fast->first_text_field, draft->text);
    return sf_vector_ids(text, fast->tokens[SF_IDS].at, totals[SF_IDS], draft->ids) &&
           sf_vector_floats(text, fast->tokens[SF_FLOATS].at, totals[SF_FLOATS], draft->floats);
}

#else

bool sf_multislot_fast_available(void)
{
    return false;
}

sf_multislot_fast *sf_multislot_fast_new(const sf_schema *schema)
{
    return NULL;
}

void sf_multislot_fast_free(sf_multislot_fast *fast)
{
}

bool sf_multislot_fast_parse(sf_multislot_fast *fast, sf_line line, const sf_draft *draft,
                             uint32_t totals[SF_KINDS])
{
    return false;
}

#endif
