#include "transform/record_writer.h"

#include <Random123/philox.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/number.h"

#define GROUP_VALUES 65536 /* the most that the slots' shapes alone may make of one group */

const sf_schema *sf_stages_input_schema(const sf_stages *stages, const sf_schema *schema)
{
    return stages->count && stages->at[0]->input_schema ? stages->at[0]->input_schema : schema;
}

bool sf_record_writer_init(sf_record_writer *writer, const sf_schema *schema,
                           const sf_stages *stages, sf_growth_hook *growth_hook)
{
    const sf_schema *input_schema = sf_stages_input_schema(stages, schema);
    *writer = (sf_record_writer){
        .stages = stages,
        .input_schema = input_schema,
        .output_schema = schema,
        .growth_hook = growth_hook,
        .spans = calloc(sf_max(input_schema->field_count, schema->field_count), sizeof(sf_span)),
        .scratch = stages->count ? sf_builder_new(input_schema, growth_hook) : NULL,
    };
    for (size_t i = 0; i < SF_COUNT(writer->buffers); i++)
        sf_stage_buffer_init(&writer->buffers[i], growth_hook);
    return writer->spans && (writer->scratch || !stages->count);
}

void sf_record_writer_free(sf_record_writer *writer)
{
    free(writer->spans);
    sf_builder_free(writer->scratch);
    for (size_t i = 0; i < SF_COUNT(writer->buffers); i++)
        sf_stage_buffer_free(&writer->buffers[i]);
}

size_t sf_record_writer_group(const sf_record_writer *writer, size_t most)
{
    return sf_min(most, sf_ceil_div(GROUP_VALUES, writer->output_schema->total_width));
}

bool sf_record_writer_sample(sf_record_writer *writer)
{
    philox2x64_ctr_t counter = {{writer->sample.position++, 0}};
    uint64_t random = philox2x64_R(10, counter, (philox2x64_key_t){{writer->sample.key}}).v[0];
    bool kept = (double)(random >> 11) * 0x1p-53 < writer->sample.rate;
    writer->stats->sampled_out += !kept;
    return kept;
}

bool sf_record_writer_reserve(sf_record_writer *writer, size_t records, size_t numbers,
                              size_t text_bytes, sf_reservation *reserved)
{
    sf_builder *builder = writer->scratch ? writer->scratch : writer->builder;
    return sf_builder_reserve(builder, records, numbers, text_bytes, reserved);
}

static void update_is_full(sf_record_writer *writer)
{
    writer->is_full = sf_builder_bytes(writer->builder) >= writer->block_bytes;
}

static bool run_stages(sf_record_writer *writer, sf_reservation input, size_t records,
                       const uint64_t *lines)
{
    sf_stage_io io = {.record = writer->spans,
                      .stats = writer->stats,
                      .input_schema = writer->input_schema,
                      .output_schema = writer->output_schema,
                      .input = input,
                      .lines = lines,
                      .left = records,
                      .builder = writer->builder};
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < writer->stages->count; i++) {
        const sf_stage *stage = writer->stages->at[i];
        bool is_last = i + 1 == writer->stages->count;
        const sf_schema *next_schema = is_last ? NULL : writer->stages->at[i + 1]->input_schema;
        io.buffer = is_last ? NULL : &writer->buffers[i % 2];
        io.output_schema = next_schema ? next_schema : writer->output_schema;
        succeeded = stage->run(stage, &io);
        if (io.buffer)
            sf_stage_buffer_drain(io.buffer, &io);
        io.input_schema = io.output_schema;
    }
    update_is_full(writer);
    return succeeded;
}

bool sf_record_writer_keep(sf_record_writer *writer, const sf_reservation *reserved, size_t records,
                           const uint64_t *lines)
{
    if (writer->scratch)
        return run_stages(writer, *reserved, records, lines);
    sf_builder_commit(writer->builder, records);
    writer->stats->records += records;
    update_is_full(writer);
    return true;
}

bool sf_record_writer_keep_tile(sf_record_writer *writer, sf_tile *tile)
{
    if (!sf_builder_add_tile(writer->builder, tile))
        return false;
    writer->stats->records += tile->rows;
    update_is_full(writer);
    return true;
}

bool sf_record_writer_keep_spans(sf_record_writer *writer, uint64_t line)
{
    sf_reservation reserved = {0};
    if (!writer->scratch) {
        size_t values = sf_spans_total(writer->spans, writer->input_schema->field_count);
        if (!sf_record_writer_reserve(writer, 1, values, values, &reserved))
            return false;
        sf_spans_copy(writer->spans, writer->input_schema->fields, &reserved);
    }
    return sf_record_writer_keep(writer, &reserved, 1, &line);
}

sf_result sf_check_span(const sf_slot *slot, sf_span span, sf_error *why)
{
    if (sf_slot_is_fixed(slot) && span.length != slot->width)
        return sf_fail(why, SF_DATA,
                       "slot '%s': the count is '%" PRIu32 "', but its shape holds %" PRIu32,
                       slot->name, span.length, slot->width);
    uint32_t highest = 0;
    if (slot->kind == SF_FLOATS && !slot->non_finite)
        for (size_t i = 0; i < span.length; i++) {
            uint32_t bits; /* which need not be aligned */
            memcpy(&bits, span.at + i * sizeof bits, sizeof bits);
            highest |= sf_sign_unless_finite(bits);
        }
    if (highest <= INT32_MAX)
        return SF_OK;
    return sf_fail(why, SF_DATA,
                   "slot '%s': a value is not a finite float32; \"non_finite\": true allows it",
                   slot->name);
}
