#include "transform/record_writer.h"

#include <Random123/philox.h>

#define GROUP_VALUES 65536 /* that the slots' shapes alone may make of one group */

size_t sf_intake_group(const sf_intake *intake, size_t most)
{
    return sf_min(most, sf_ceil_div(GROUP_VALUES, intake->served->total_width));
}

static void note_fullness(sf_intake *intake)
{
    intake->is_full = sf_builder_bytes(intake->builder) >= intake->block_bytes;
}

bool sf_intake_draws(sf_intake *intake)
{
    philox2x64_ctr_t counter = {{intake->sample.place++, 0}};
    uint64_t drawn = philox2x64_R(10, counter, (philox2x64_key_t){{intake->sample.key}}).v[0];
    bool kept = (double)(drawn >> 11) * 0x1p-53 < intake->sample.rate;
    intake->tally->sampled_out += !kept;
    return kept;
}

bool sf_intake_draft(sf_intake *intake, size_t records, size_t numbers, size_t text_bytes,
                     sf_draft *draft)
{
    return sf_builder_draft(intake->scratch ? intake->scratch : intake->builder, records, numbers,
                            text_bytes, draft);
}

bool sf_intake_keep_spans(sf_intake *intake, uint64_t line)
{
    if (intake->scratch) {
        sf_error why;
        sf_result result = sf_rules_apply(intake->rules, intake->served, intake->spans,
                                          intake->builder, intake->tally, &why);
        note_fullness(intake);
        return result == SF_DATA ? sf_tally_reject(intake->tally, line, why.message)
                                 : result == SF_OK;
    }
    sf_draft draft;
    size_t values = sf_spans_total(intake->spans, intake->written->field_count);
    if (!sf_intake_draft(intake, 1, values, values, &draft))
        return false;
    sf_spans_draft(intake->spans, intake->written->fields, &draft);
    sf_builder_commit(intake->builder, 1);
    intake->tally->records++;
    note_fullness(intake);
    return true;
}

bool sf_intake_keep(sf_intake *intake, const sf_draft *draft, size_t records, const uint64_t *lines)
{
    if (!intake->scratch) {
        sf_builder_commit(intake->builder, records);
        intake->tally->records += records;
        note_fullness(intake);
        return true;
    }
    static const uint32_t value_bytes[SF_KINDS] = {sizeof(uint64_t), sizeof(float), 1};
    const char *next[SF_KINDS] = {(const char *)draft->ids, (const char *)draft->floats,
                                  draft->text};
    const uint32_t *lengths = draft->lengths;
    for (size_t record = 0; record < records; record++) {
        sf_span *span = intake->spans;
        for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
            for (const sf_span *end = span + intake->written->fields[kind]; span < end; span++) {
                *span = (sf_span){next[kind], *lengths++, value_bytes[kind]};
                next[kind] += (size_t)span->length * span->value_bytes;
            }
        }
        if (!sf_intake_keep_spans(intake, lines[record]))
            return false;
    }
    return true;
}
