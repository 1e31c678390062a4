#include "transform/stage.h"

#include <stdlib.h>

static void load_record(sf_stage_io *io)
{
    sf_reservation *input = &io->input;
    char *values[SF_KINDS] = {(char *)input->ids, (char *)input->floats, input->text};
    uint32_t *lengths = input->lengths;
    sf_span *span = io->record;
#pragma GCC unroll 3
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        for (const sf_span *end = span + io->input_schema->fields[kind]; span < end; span++) {
            *span = (sf_span){values[kind], *lengths++, sf_value_bytes(kind)};
            values[kind] += (size_t)span->length * sf_value_bytes(kind);
        }
    }
    *input = (sf_reservation){.lengths = lengths,
                              .ids = (uint64_t *)values[SF_IDS],
                              .floats = (float *)values[SF_FLOATS],
                              .text = values[SF_TEXT]};
}

bool sf_stage_next(sf_stage_io *io)
{
    if (io->is_pending)
        sf_stage_drop(io, &io->stats->filtered);
    io->is_pending = io->left > 0;
    if (!io->is_pending)
        return false;
    io->left--;
    io->line = *io->lines++;
    if (io->input.lengths)
        load_record(io);
    return true;
}

void sf_stage_drop(sf_stage_io *io, uint64_t *counter)
{
    io->is_pending = false;
    io->stats->dropped_line = io->line;
    ++*counter;
}

bool sf_stage_reject(sf_stage_io *io, const char *reason)
{
    io->is_pending = false;
    return sf_parse_stats_reject(io->stats, io->line, reason);
}

bool sf_stage_reserve(sf_stage_io *io, size_t values, sf_reservation *reserved)
{
    sf_stage_buffer *buffer = io->buffer;
    if (!buffer)
        return sf_builder_reserve(io->builder, 1, values, values, reserved);
    char *ends[SF_KINDS];
    for (sf_kind kind = 0; kind < SF_KINDS; kind++) {
        sf_bytes *bytes = &buffer->values[kind];
        if (!sf_vec_reserve(bytes, (values + SF_RESERVATION_SLACK) * sf_value_bytes(kind)))
            return false;
        ends[kind] = bytes->at + bytes->count;
    }
    if (!sf_vec_reserve(&buffer->lines, 1) ||
        !sf_vec_reserve(&buffer->lengths, io->output_schema->field_count + SF_RESERVATION_SLACK))
        return false;
    *reserved = (sf_reservation){.lengths = buffer->lengths.at + buffer->lengths.count,
                                 .totals = &buffer->totals,
                                 .ids = (uint64_t *)ends[SF_IDS],
                                 .floats = (float *)ends[SF_FLOATS],
                                 .text = ends[SF_TEXT]};
    return true;
}

void sf_stage_commit(sf_stage_io *io)
{
    sf_stage_buffer *buffer = io->buffer;
    io->is_pending = false;
    if (!buffer) {
        sf_builder_commit(io->builder, 1);
        io->stats->records++;
        return;
    }
    buffer->lines.at[buffer->lines.count++] = io->line;
    buffer->lengths.count += io->output_schema->field_count;
    for (sf_kind kind = 0; kind < SF_KINDS; kind++)
        buffer->values[kind].count += (size_t)buffer->totals.of[kind] * sf_value_bytes(kind);
}

bool sf_stage_keep(sf_stage_io *io)
{
    sf_reservation reserved;
    if (!sf_stage_reserve(io, sf_spans_total(io->record, io->output_schema->field_count),
                          &reserved))
        return false;
    sf_spans_copy(io->record, io->output_schema->fields, &reserved);
    sf_stage_commit(io);
    return true;
}

void sf_stage_buffer_init(sf_stage_buffer *buffer, sf_growth_hook *growth_hook)
{
    *buffer =
        (sf_stage_buffer){.lines.growth_hook = growth_hook, .lengths.growth_hook = growth_hook};
    for (sf_kind kind = 0; kind < SF_KINDS; kind++)
        buffer->values[kind].growth_hook = growth_hook;
}

void sf_stage_buffer_free(sf_stage_buffer *buffer)
{
    free(buffer->lines.at);
    free(buffer->lengths.at);
    for (sf_kind kind = 0; kind < SF_KINDS; kind++)
        free(buffer->values[kind].at);
}

void sf_stage_buffer_drain(sf_stage_buffer *buffer, sf_stage_io *io)
{
    io->input = (sf_reservation){.lengths = buffer->lengths.at,
                                 .ids = (uint64_t *)buffer->values[SF_IDS].at,
                                 .floats = (float *)buffer->values[SF_FLOATS].at,
                                 .text = buffer->values[SF_TEXT].at};
    io->lines = buffer->lines.at;
    io->left = buffer->lines.count;
    buffer->lines.count = buffer->lengths.count = 0;
    for (sf_kind kind = 0; kind < SF_KINDS; kind++)
        buffer->values[kind].count = 0;
}
