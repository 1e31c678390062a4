#include "format/multislot/grammar.h"

#include <inttypes.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

typedef struct {
    const sf_schema *schema;
    sf_line line;
    sf_line token; /* the last one taken */
    const sf_slot *slot;
    sf_error *why;
    sf_cell_batch *batch; /* with a mapping, in place of a reservation */
    bool has_negative;
} scanner;

static inline scanner scanner_of(const sf_schema *schema, sf_line line, sf_error *why)
{
    return (scanner){.schema = schema,
                     .line = line,
                     .token = {line.start, line.start},
                     .slot = schema->slots.at,
                     .why = why};
}

static inline bool take_token(scanner *scan)
{
    const char *at = scan->token.end;
    if (at == scan->line.end)
        return false;
    while (sf_is_space(*at))
        at++;
    scan->token.start = at;
    while (!sf_is_space(*at))
        at++;
    scan->token.end = at;
    return true;
}

static bool contains(sf_line text, const char *part, size_t bytes)
{
    return memmem(text.start, (size_t)(text.end - text.start), part, bytes) != NULL;
}

/* Advice on the usual cause, when a line fails at this token. */
static const char *likely_cause(const scanner *scan)
{
    sf_line line = scan->line, token = scan->token;
    if (contains(token, "\x1F\x8B", 2) || contains(token, "\x28\xB5\x2F\xFD", 4))
        return "; this looks compressed: give the file a name that ends in .gz or .zst";
    if (contains(line, "", 1))
        return "; the line holds NUL bytes, so it is UTF-16 or binary: save it as UTF-8, or set "
               "\"format\"";
    if (contains(line, "\r", 1))
        return "; the line holds a carriage return: lines must end in LF or CRLF";
    if (contains(token, "\xC2\xA0", 2))
        return "; it holds a no-break space: separate values with spaces or tabs";
    if (contains(token, ",", 1) || contains(token, ";", 1))
        return "; separate values with spaces or tabs, and write decimals with a point; or set "
               "\"format\": \"csv\"";
    if (contains(token, ":", 1))
        return "; for name:value or value:name text, set \"format\"";
    if (token.start == line.start)
        return "; a file has no header or comments, and a pipe_command's messages go to stderr";
    if (scan->slot == scan->schema->slots.at && scan->slot->kind != SF_TEXT &&
        (*token.start | 0x20) >= 'a')
        return "; if lines start with an ins_id, set \"prefix\"";
    return "";
}

static sf_result reject_token(const scanner *scan, const char *problem)
{
    char token[64], line[64];
    sf_escape(token, sizeof token, scan->token.start,
              (size_t)(scan->token.end - scan->token.start));
    sf_escape(line, sizeof line, scan->line.start, (size_t)(scan->line.end - scan->line.start));
    return sf_fail(scan->why, SF_DATA, "slot '%s': '%s' %s%s (line: '%s')", scan->slot->name, token,
                   problem, likely_cause(scan), line);
}

static sf_result take_count(scanner *scan, uint64_t *count)
{
    const sf_slot *slot = scan->slot;
    if (!take_token(scan))
        return sf_fail(scan->why, SF_DATA, "slot '%s': the line ends after %td of %zu slots",
                       slot->name, slot - scan->schema->slots.at,
                       scan->schema->slots.count - scan->schema->derived);
    bool negative = *scan->token.start == '-';
    if ((negative && !scan->schema->negative_is_empty) ||
        sf_parse_id(scan->token.start, scan->token.end, count) != SF_NUMBER_OK)
        return reject_token(scan, "is not a count");
    *count = negative ? 0 : *count;
    if (slot->kind == SF_TEXT && *count != 1)
        return reject_token(scan, "is not 1, the count of a prefix");
    if (slot->used && sf_slot_is_fixed(slot) && *count != slot->width && !scan->batch)
        return sf_fail(scan->why, SF_DATA,
                       "slot '%s': the count is '%" PRIu64 "', but its shape holds %" PRIu32,
                       slot->name, *count, slot->width);
    return SF_OK;
}

static inline sf_result store_token(scanner *scan, const sf_reservation *reserved, uint32_t *total)
{
    sf_line token = scan->token;
    sf_number parsed;
    switch (scan->slot->kind) {
    case SF_IDS:
        parsed = sf_parse_id(token.start, token.end, &reserved->ids[(*total)++]);
        scan->has_negative |= *token.start == '-';
        if (parsed == SF_NUMBER_OK)
            return SF_OK;
        return reject_token(scan, parsed == SF_NUMBER_OUT_OF_RANGE
                                      ? "does not fit in 64 bits"
                                      : "is not an id (a whole decimal number)");
    case SF_FLOATS:
        parsed = sf_parse_float(token.start, token.end, &reserved->floats[(*total)++]);
        if (parsed == SF_NUMBER_MALFORMED)
            return reject_token(scan, "is not a number");
        if (parsed == SF_NUMBER_OUT_OF_RANGE && !scan->slot->non_finite)
            return reject_token(scan, "is not a finite float32; \"non_finite\": true allows it");
        return SF_OK;
    case SF_TEXT:
        memcpy(reserved->text + *total, token.start, (size_t)(token.end - token.start));
        *total += (uint32_t)(token.end - token.start);
        break;
    }
    return SF_OK;
}

SF_ALWAYS_INLINE sf_result scan_line(scanner *scan, const sf_reservation *reserved)
{
    sf_cell_batch *batch = scan->batch;
    for (uint32_t i = 0; i < scan->schema->slots.count - scan->schema->derived; i++) {
        const sf_slot *slot = scan->slot = &scan->schema->slots.at[i];
        uint32_t *total = &reserved->totals->of[slot->kind], before = *total;
        uint64_t count = 0;
        SF_TRY(take_count(scan, &count));
        for (uint64_t taken = 0; taken < count; taken++) {
            if (!take_token(scan))
                return sf_fail(scan->why, SF_DATA,
                               "slot '%s': the count is '%" PRIu64
                               "', but the line ends after %" PRIu64 " of them",
                               slot->name, count, taken);
            if (batch)
                sf_cell_batch_add(batch, batch->rows - 1, i,
                                  sf_cell_batch_token(batch, scan->token.start, scan->token.end));
            else if (slot->used)
                SF_TRY(store_token(scan, reserved, total));
        }
        if (slot->used && !batch)
            reserved->lengths[slot->field] = *total - before;
    }
    return take_token(scan) ? reject_token(scan, "is left over after this, the last slot") : SF_OK;
}

sf_result sf_multislot_parse(const sf_schema *schema, sf_line line, const sf_reservation *reserved,
                             bool *has_negative, sf_error *why)
{
    scanner scan = scanner_of(schema, line, why);
    *reserved->totals = (sf_totals){0};
    SF_TRY(scan_line(&scan, reserved));
    *has_negative = scan.has_negative;
    return SF_OK;
}

bool sf_multislot_count_wrapped(const sf_schema *schema, sf_line line, sf_parse_stats *stats)
{
    sf_error why;
    scanner scan = scanner_of(schema, line, &why);
    for (; scan.slot < schema->slots.at + schema->slots.count; scan.slot++) {
        uint64_t count = 0, wrapped = 0;
        take_count(&scan, &count);
        for (; count && take_token(&scan); count--)
            wrapped += sf_is_negative_id(scan.token.start, scan.token.end);
        if (scan.slot->used && scan.slot->kind == SF_IDS &&
            !sf_parse_stats_add_values(stats, scan.slot->field,
                                       (sf_value_stats){.wrapped = wrapped}))
            return false;
    }
    return true;
}

void sf_multislot_tokenize(sf_cell_batch *batch, sf_line line)
{
    const sf_schema *schema = batch->writer->input_schema;
    sf_error why;
    scanner scan = scanner_of(schema, line, &why);
    scan.batch = batch;
    sf_totals unused = {0};
    if (scan_line(&scan, &(sf_reservation){.totals = &unused}) == SF_OK)
        return;
    batch->lines[batch->rows - 1] = (sf_line){0}; /* the reason quotes it already */
    sf_cell_batch_reject(batch, batch->rows - 1, "%s", why.message);
}
