#include "transform/paddle_rules.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"

enum {
    LOGKEY_BYTES = 32,
    MOST_COMPUTED = 4,
};

typedef struct {
    const sf_paddle_rules *rules;
    const sf_schema *input_schema, *output_schema;
    const sf_span *spans;
    uint32_t records; /* the records that the line makes */
    uint32_t computed_count;
    uint64_t computed[MOST_COMPUTED];
} paddle_line;

/* The computed ids push the later fields along. */
static const sf_slot *output_slot(const paddle_line *self, uint32_t field)
{
    bool is_id = field < self->input_schema->fields[SF_IDS];
    return self->output_schema->by_field[is_id ? field : field + self->computed_count];
}

/* ---- Checks ---- */

static bool read_hex(const char *text, size_t digits, uint64_t *value)
{
    return (text[1] | 0x20) != 'x' && sf_parse_hex(text, text + digits, value) == SF_NUMBER_OK;
}

static sf_result read_logkey(paddle_line *self, sf_error *why)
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

static sf_result check_length(paddle_line *self, const sf_slot *slot, uint32_t length,
                              sf_error *why)
{
    if (slot->inferred && (length == 0 || length % slot->width))
        return sf_fail(why, SF_DATA,
                       "slot '%s': the count is '%" PRIu32
                       "', but its shape needs a positive multiple of %" PRIu32,
                       slot->name, length, slot->width);
    if (length == 0 && self->rules->dialect == SF_PADDLE_QUEUE && !slot->expand && !slot->hidden)
        return sf_fail(why, SF_DATA,
                       "slot '%s': the count is '0', which the dialect paddle-queue does not allow",
                       slot->name);
    if (!self->rules->split_lines)
        return SF_OK;
    self->records = self->records ? self->records : (uint32_t)sf_max(length / slot->width, 1);
    if (length == (uint64_t)self->records * slot->width)
        return SF_OK;
    return sf_fail(why, SF_DATA,
                   "slot '%s': the count is '%" PRIu32
                   "', but with input_type 1 the line's %" PRIu32 " records need %" PRIu32 " each",
                   slot->name, length, self->records, slot->width);
}

static sf_result check(paddle_line *self, sf_error *why)
{
    const sf_paddle_rules *rules = self->rules;
    uint32_t numbers = self->input_schema->fields[SF_IDS] + self->input_schema->fields[SF_FLOATS];
    if (self->output_schema->has_inferred || rules->split_lines ||
        rules->dialect == SF_PADDLE_QUEUE)
        for (uint32_t field = 0; field < numbers; field++)
            if (self->output_schema->has_inferred || rules->split_lines ||
                self->spans[field].length == 0)
                SF_TRY(
                    check_length(self, output_slot(self, field), self->spans[field].length, why));
    self->records += self->records == 0;
    if (rules->uid && self->spans[rules->uid->field].length != self->records)
        return sf_fail(why, SF_DATA, "slot '%s': the uid_slot must have one value",
                       rules->uid->name);
    return rules->logkey ? read_logkey(self, why) : SF_OK;
}

/* ---- Values ---- */

static inline uint32_t put_ids(sf_dialect dialect, const sf_slot *slot, sf_span span, uint64_t *out)
{
    if (SF_LIKELY(span.length == 1)) { /* a lone zero that is dropped comes back as padding */
        *out = sf_span_id(span, 0);
        return 1;
    }
    bool keeps_zeros = slot->dense || dialect != SF_PADDLE_MEMORY;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < span.length; i++) {
        out[kept] = sf_span_id(span, i);
        kept += keeps_zeros | (out[kept] != 0);
    }
    if (kept == 0 && dialect >= SF_PADDLE_MEMORY)
        out[kept++] = 0;
    return kept;
}

static uint32_t put_floats(sf_dialect dialect, const sf_slot *slot, sf_span span, float *out)
{
    uint32_t kept = slot->dense || dialect < SF_PADDLE_MEMORY ? span.length : 0;
    if (kept)
        memcpy(out, span.at, kept * sizeof *out);
    for (uint32_t i = kept; i < span.length; i++) {
        out[kept] = ((const float *)span.at)[i];
        kept += !sf_is_negligible(out[kept]);
    }
    if (slot->expand && kept != slot->width) {
        float position = kept ? out[0] : -1;
        memset(out, 0, slot->width * sizeof *out);
        if (position > -1 && position < (float)slot->width)
            out[(uint32_t)position] = 1;
        return slot->width;
    }
    if (kept == 0 && dialect == SF_PADDLE_MEMORY)
        out[kept++] = 0;
    return kept;
}

/* With `is_whole_line`, the line is one record. */
SF_ALWAYS_INLINE sf_span span_of_record(const sf_slot *slot, sf_span span, uint32_t nth,
                                        bool is_whole_line)
{
    if (is_whole_line)
        return span;
    return (sf_span){span.at + (size_t)nth * slot->width * span.value_bytes, slot->width,
                     span.value_bytes};
}

SF_ALWAYS_INLINE void put_record(paddle_line *self, uint32_t nth, bool is_whole_line,
                                 sf_reservation reserved)
{
    const sf_dialect dialect = self->rules->dialect;
    const uint32_t *fields = self->input_schema->fields;
    const sf_slot *const *slot = self->output_schema->by_field;
    const sf_span *span = self->spans;
    sf_reservation next = reserved;
    for (const sf_span *end = span + fields[SF_IDS]; span < end; span++, slot++)
        next.ids += *next.lengths++ =
            put_ids(dialect, *slot, span_of_record(*slot, *span, nth, is_whole_line), next.ids);
    if (self->rules->split_lines)
        self->computed[self->computed_count - 1] = nth;
    for (uint32_t i = 0; i < self->computed_count; i++, slot++) {
        *next.lengths++ = 1;
        *next.ids++ = self->computed[i];
    }
    for (const sf_span *end = span + fields[SF_FLOATS]; span < end; span++, slot++)
        next.floats += *next.lengths++ = put_floats(
            dialect, *slot, span_of_record(*slot, *span, nth, is_whole_line), next.floats);
    for (const sf_span *end = span + fields[SF_TEXT]; span < end; span++) {
        if (span->length)
            memcpy(next.text, span->at, span->length);
        next.text += *next.lengths++ = span->length;
    }
    *reserved.totals =
        (sf_totals){{(uint32_t)(next.ids - reserved.ids), (uint32_t)(next.floats - reserved.floats),
                     (uint32_t)(next.text - reserved.text)}};
}

/* False if memory ran out. */
static bool apply_rules(const sf_paddle_rules *rules, sf_stage_io *io)
{
    const sf_schema *input_schema = io->input_schema, *output_schema = io->output_schema;
    paddle_line self = {.rules = rules,
                        .input_schema = input_schema,
                        .output_schema = output_schema,
                        .spans = io->record,
                        .computed_count = output_schema->field_count - input_schema->field_count};
    sf_error why;
    if (check(&self, &why) != SF_OK)
        return sf_stage_reject(io, why.message);
    if (rules->dialect == SF_PADDLE_SLOTRECORD &&
        sf_spans_total(self.spans, input_schema->fields[SF_IDS]) == 0) {
        sf_stage_drop(io, &io->stats->no_ids);
        return true;
    }
    size_t room =
        sf_spans_total(self.spans, input_schema->field_count) + output_schema->total_width;
    for (uint32_t nth = 0; nth < self.records; nth++) {
        sf_reservation reserved;
        if (!sf_stage_reserve(io, room, &reserved))
            return false;
        if (self.records == 1)
            put_record(&self, 0, true, reserved);
        else
            put_record(&self, nth, false, reserved);
        sf_stage_commit(io);
    }
    return true;
}

static bool run(const sf_stage *stage, sf_stage_io *io)
{
    const sf_paddle_stage *self = (const sf_paddle_stage *)stage;
    while (sf_stage_next(io))
        if (!apply_rules(&self->rules, io))
            return false;
    return true;
}

sf_paddle_stage sf_paddle_stage_of(sf_paddle_rules rules, const sf_schema *input_schema)
{
    return (sf_paddle_stage){.stage = {.run = run, .input_schema = input_schema}, .rules = rules};
}
