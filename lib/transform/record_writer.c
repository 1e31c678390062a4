#include "transform/record_writer.h"

#include <Random123/philox.h>

#define GROUP_VALUES 65536 /* that the slots' shapes alone may make of one group */

size_t sf_record_writer_group(const sf_record_writer *writer, size_t most)
{
    return sf_min(most, sf_ceil_div(GROUP_VALUES, writer->output_schema->total_width));
}

static void note_fullness(sf_record_writer *writer)
{
    writer->is_full = sf_builder_bytes(writer->builder) >= writer->block_bytes;
}

bool sf_record_writer_draws(sf_record_writer *writer)
{
    philox2x64_ctr_t counter = {{writer->sample.place++, 0}};
    uint64_t selector_state =
        philox2x64_R(10, counter, (philox2x64_key_t){{writer->sample.key}}).v[0];
    bool kept = (double)(selector_state >> 11) * 0x1p-53 < writer->sample.rate;
    writer->stats->sampled_out += !kept;
    return kept;
}

bool sf_record_writer_reserve(sf_record_writer *writer, size_t records, size_t numbers,
                              size_t text_bytes, sf_reservation *reserved)
{
    return sf_builder_reserve(writer->scratch ? writer->scratch : writer->builder, records, numbers,
                              text_bytes, reserved);
}

bool sf_record_writer_keep_spans(sf_record_writer *writer, uint64_t line)
{
    if (writer->scratch) {
        sf_error why;
        sf_result result =
            sf_paddle_rules_apply(writer->rules, writer->output_schema, writer->spans,
                                  writer->builder, writer->stats, &why);
        note_fullness(writer);
        return result == SF_DATA ? sf_parse_stats_reject(writer->stats, line, why.message)
                                 : result == SF_OK;
    }
    sf_reservation reserved;
    size_t values = sf_spans_total(writer->spans, writer->input_schema->field_count);
    if (!sf_record_writer_reserve(writer, 1, values, values, &reserved))
        return false;
    sf_spans_copy(writer->spans, writer->input_schema->fields, &reserved);
    sf_builder_commit(writer->builder, 1);
    writer->stats->records++;
    note_fullness(writer);
    return true;
}

bool sf_record_writer_keep(sf_record_writer *writer, const sf_reservation *reserved, size_t records,
                           const uint64_t *lines)
{
    if (!writer->scratch) {
        sf_builder_commit(writer->builder, records);
        writer->stats->records += records;
        note_fullness(writer);
        return true;
    }
    static const uint32_t value_bytes[SF_KINDS] = {sizeof(uint64_t), sizeof(float), 1};
    const char *next[SF_KINDS] = {(const char *)reserved->ids, (const char *)reserved->floats,
                                  reserved->text};
    const uint32_t *lengths = reserved->lengths;
    for (size_t record = 0; record < records; record++) {
        sf_span *span = writer->spans;
        for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
            for (const sf_span *end = span + writer->input_schema->fields[kind]; span < end;
                 span++) {
                *span = (sf_span){next[kind], *lengths++, value_bytes[kind]};
                next[kind] += (size_t)span->length * span->value_bytes;
            }
        }
        if (!sf_record_writer_keep_spans(writer, lines[record]))
            return false;
    }
    return true;
}
