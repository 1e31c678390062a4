#include "format/plugin/frames.h"

static const sf_block *block_in(const sf_plugin_frame *frame)
{
    return (const sf_block *)((const sf_bad_line *)(frame + 1) + frame->bad_lines);
}

static bool is_sound(const sf_plugin_frame *frame)
{
    return frame->magic == SF_PLUGIN_FRAME_MAGIC &&
           frame->bad_lines == sf_min(frame->rejected, SF_BAD_LINES_KEPT) &&
           frame->block_bytes <= UINT32_MAX &&
           (frame->block_bytes == 0 || frame->block_bytes >= sizeof(sf_block));
}

static size_t size_of(const sf_plugin_frame *frame)
{
    return sizeof *frame + frame->bad_lines * sizeof(sf_bad_line) +
           sf_round_up(frame->block_bytes, 8);
}

/* A damaged header takes all that follows, so that parsing reports it. */
size_t sf_plugin_frames_whole(const void *context, const char *data, size_t bytes,
                              uint64_t *records)
{
    size_t whole = 0;
    while (bytes - whole >= sizeof(sf_plugin_frame)) {
        const sf_plugin_frame *frame = (const sf_plugin_frame *)(data + whole);
        if (!is_sound(frame))
            return bytes;
        if (size_of(frame) > bytes - whole)
            break;
        *records += frame->block_bytes ? block_in(frame)->records : 0;
        whole += size_of(frame);
    }
    return whole;
}

void sf_plugin_frames_bookmark(sf_chunk chunk, sf_bookmark *bookmark)
{
    for (size_t at = 0; at + sizeof(sf_plugin_frame) <= chunk.bytes;) {
        const sf_plugin_frame *frame = (const sf_plugin_frame *)(chunk.text + at);
        if (!is_sound(frame))
            return;
        *bookmark = frame->bookmark;
        at += size_of(frame);
    }
}

static sf_result take_block(sf_record_writer *writer, const sf_plugin_frame *frame, sf_error *error)
{
    const sf_schema *schema = writer->input_schema;
    const sf_block *block = block_in(frame);
    SF_TRY(sf_block_validate(block, frame->block_bytes, schema, error));
    if (block->records > SF_MAX_FRAME_RECORDS)
        return sf_fail(error, SF_DATA, "a block is damaged: it has too many records");
    uint32_t row = writer->skip;
    for (; row < block->records && !sf_record_writer_stops_at(writer, (const char *)frame); row++) {
        if (!sf_record_writer_wants(writer))
            continue;
        sf_record_spans(block, sf_block_record(block, row), schema->field_count, writer->spans);
        for (uint32_t i = 0; i < schema->fields[SF_FLOATS]; i++) {
            uint32_t field = schema->fields[SF_IDS] + i;
            SF_TRY(sf_check_span(schema->by_field[field], writer->spans[field], error));
        }
        if (!sf_record_writer_keep_spans(writer, writer->stats->lines + 1))
            return sf_fail_memory(error);
    }
    writer->skip = writer->rest ? row : 0;
    return SF_OK;
}

static bool take_counts(sf_parse_stats *stats, const sf_plugin_frame *frame)
{
    sf_bad_line bad[SF_BAD_LINES_KEPT];
    memcpy(bad, frame + 1, frame->bad_lines * sizeof *bad);
    for (uint32_t i = 0; i < frame->bad_lines; i++)
        bad[i].reason[sizeof bad->reason - 1] = '\0';
    return sf_parse_stats_append(stats, &(sf_parse_stats){frame->bytes, frame->lines, 0,
                                                          frame->blank, frame->rejected,
                                                          .bad = {bad, frame->bad_lines}});
}

sf_result sf_plugin_frames_parse(sf_record_writer *writer, sf_chunk chunk, sf_error *error)
{
    for (size_t at = 0; at < chunk.bytes;) {
        const sf_plugin_frame *frame = (const sf_plugin_frame *)(chunk.text + at);
        if (chunk.bytes - at < sizeof *frame || !is_sound(frame) ||
            size_of(frame) > chunk.bytes - at)
            return sf_fail(error, SF_DATA, "the plug-in's output is damaged");
        if (frame->block_bytes)
            SF_TRY(take_block(writer, frame, error));
        if (writer->rest)
            break;
        if (!take_counts(writer->stats, frame))
            return sf_fail_memory(error);
        at += size_of(frame);
    }
    return SF_OK;
}
