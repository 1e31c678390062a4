#include "format/rules.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

enum {
    LOGKEY_BYTES = 32,
    MOST_COMPUTED = 4,
};

typedef struct {
    const sf_rules *rules;
    const sf_schema *served;
    const sf_span *spans;
    uint32_t pieces; /* the records that the line makes */
    uint32_t computed_count;
    uint64_t computed[MOST_COMPUTED];
    size_t room; /* for the values of one of them */
} line;

sf_result sf_check_span(const sf_slot *slot, sf_span span, sf_error *why)
{
    if (sf_slot_is_fixed(slot) && span.length != slot->width)
        return sf_fail(why, SF_DATA,
                       "slot '%s': the count is '%" PRIu32 "', but its shape holds %" PRIu32,
                       slot->name, span.length, slot->width);
    bool finite = true;
    for (uint32_t i = 0; slot->kind == SF_FLOATS && !slot->non_finite && i < span.length; i++)
        finite &= isfinite(((const float *)span.at)[i]) != 0;
    return finite
               ? SF_OK
               : sf_fail(
                     why, SF_DATA,
                     "slot '%s': a value is not a finite float32; \"non_finite\": true allows it",
                     slot->name);
}

/* The computed ids push the later fields along. */
static const sf_slot *served_slot(const line *self, uint32_t field)
{
    bool is_id = field < self->rules->written->fields[SF_IDS];
    return self->served->by_field[is_id ? field : field + self->computed_count];
}

/* ---- Checks ---- */

static bool read_hex(const char *text, size_t digits, uint64_t *value)
{
    bool valid = true;
    for (*value = 0; digits--; text++) {
        unsigned digit = (unsigned)*text - '0', letter = ((unsigned)*text | 0x20) - 'a';
        valid &= digit < 10 || letter < 6;
        *value = *value << 4 | (digit < 10 ? digit : letter + 10);
    }
    return valid;
}

static sf_result read_logkey(line *self, sf_error *why)
{
    sf_span key = self->spans[self->rules->logkey->field];
    if (key.length == LOGKEY_BYTES && read_hex(key.at + 16, 16, &self->computed[0]) &&
        read_hex(key.at + 11, 3, &self->computed[1]) &&
        read_hex(key.at + 14, 2, &self->computed[2]))
        return SF_OK;
    char shown[64];
    return sf_fail(why, SF_DATA, "slot 'logkey': '%s' is not %d hexadecimal digits",
                   sf_escape(shown, sizeof shown, key.at, key.length), LOGKEY_BYTES);
}

static sf_result check_length(line *self, const sf_slot *slot, uint32_t length, sf_error *why)
{
    if (slot->inferred && (length == 0 || length % slot->width))
        return sf_fail(why, SF_DATA,
                       "slot '%s': the count is '%" PRIu32
                       "', but its shape needs a multiple of %" PRIu32,
                       slot->name, length, slot->width);
    if (length == 0 && self->rules->dialect == SF_PADDLE_QUEUE && !slot->expand)
        return sf_fail(why, SF_DATA,
                       "slot '%s': the count is '0', which the dialect paddle-queue does not allow",
                       slot->name);
    if (!self->rules->split_lines)
        return SF_OK;
    self->pieces = self->pieces ? self->pieces : (uint32_t)sf_max(length / slot->width, 1);
    if (length == (uint64_t)self->pieces * slot->width)
        return SF_OK;
    return sf_fail(why, SF_DATA,
                   "slot '%s': the count is '%" PRIu32
                   "', but with input_type 1 the line's %" PRIu32 " records need %" PRIu32 " each",
                   slot->name, length, self->pieces, slot->width);
}

static sf_result check(line *self, sf_error *why)
{
    const sf_rules *rules = self->rules;
    for (uint32_t field = 0; field < rules->written->field_count; field++) {
        const sf_slot *slot = served_slot(self, field);
        self->room += sf_max(self->spans[field].length, slot->width);
        if (slot->kind != SF_TEXT)
            SF_TRY(check_length(self, slot, self->spans[field].length, why));
    }
    self->pieces += self->pieces == 0;
    if (rules->uid && self->spans[rules->uid->field].length != self->pieces)
        return sf_fail(why, SF_DATA, "slot '%s': the uid_slot must have one value",
                       rules->uid->name);
    return rules->logkey ? read_logkey(self, why) : SF_OK;
}

/* ---- Values ---- */

static uint32_t put_ids(sf_dialect dialect, const sf_slot *slot, sf_span span, uint64_t *out)
{
    bool keeps_zeros = slot->dense || dialect != SF_PADDLE_MEMORY;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < span.length; i++) {
        out[kept] = sf_span_id(span, i);
        kept += keeps_zeros || out[kept];
    }
    if (kept == 0 && dialect >= SF_PADDLE_MEMORY)
        out[kept++] = 0;
    return kept;
}

static uint32_t put_floats(sf_dialect dialect, const sf_slot *slot, sf_span span, float *out)
{
    bool keeps_zeros = slot->dense || dialect < SF_PADDLE_MEMORY;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < span.length; i++) {
        out[kept] = ((const float *)span.at)[i];
        kept += keeps_zeros || !sf_is_negligible(out[kept]);
    }
    if (slot->expand && kept != slot->width) {
        float place = kept ? out[0] : -1;
        memset(out, 0, slot->width * sizeof *out);
        if (place > -1 && place < (float)slot->width)
            out[(uint32_t)place] = 1;
        return slot->width;
    }
    if (kept == 0 && dialect == SF_PADDLE_MEMORY)
        out[kept++] = 0;
    return kept;
}

static void put_piece(line *self, uint32_t piece, const sf_draft *draft)
{
    const sf_schema *written = self->rules->written;
    sf_totals totals = {0};
    for (uint32_t field = 0; field < written->field_count; field++) {
        const sf_slot *slot = served_slot(self, field);
        sf_span span = self->spans[field];
        uint32_t *total = &totals.of[slot->kind];
        if (self->pieces > 1 && slot->kind != SF_TEXT) {
            span.length = slot->width;
            span.at += (size_t)piece * span.length * span.value_bytes;
        }
        if (slot->kind == SF_IDS)
            span.length = put_ids(self->rules->dialect, slot, span, draft->ids + *total);
        else if (slot->kind == SF_FLOATS)
            span.length = put_floats(self->rules->dialect, slot, span, draft->floats + *total);
        else if (span.length)
            memcpy(draft->text + *total, span.at, span.length);
        *total += draft->lengths[slot->field] = span.length;
    }
    if (self->rules->split_lines)
        self->computed[self->computed_count - 1] = piece;
    for (uint32_t i = 0; i < self->computed_count; i++) {
        draft->lengths[written->fields[SF_IDS] + i] = 1;
        draft->ids[totals.of[SF_IDS]++] = self->computed[i];
    }
    *draft->totals = totals;
}

sf_result sf_rules_apply(const sf_rules *rules, const sf_schema *served, const sf_span *spans,
                         sf_builder *builder, sf_tally *tally, sf_error *why)
{
    const sf_schema *written = rules->written;
    line self = {rules, served, spans, .computed_count = served->field_count - written->field_count,
                 .room = MOST_COMPUTED};
    SF_TRY(check(&self, why));
    if (rules->dialect == SF_PADDLE_SLOTRECORD &&
        sf_spans_total(spans, written->fields[SF_IDS]) == 0) {
        tally->no_ids++;
        return SF_OK;
    }
    for (uint32_t piece = 0; piece < self.pieces; piece++) {
        sf_draft draft;
        if (!sf_builder_draft(builder, 1, self.room, self.room, &draft))
            return sf_fail_memory(why);
        put_piece(&self, piece, &draft);
        sf_builder_commit(builder, 1);
    }
    tally->records += self.pieces;
    return SF_OK;
}
