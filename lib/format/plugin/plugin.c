#include "format/plugin/plugin.h"

#include "format/frames.h"

static const sf_block *block_in(const sf_plugin_frame *frame)
{
    return (const sf_block *)((const sf_bad_line *)(frame + 1) + frame->bad_lines);
}

static uint64_t size_of(const void *header)
{
    const sf_plugin_frame *frame = header;
    if (frame->magic != SF_PLUGIN_FRAME_MAGIC ||
        frame->bad_lines != sf_min(frame->rejected, SF_BAD_LINES_KEPT) ||
        frame->block_bytes > UINT32_MAX ||
        (frame->block_bytes && frame->block_bytes < sizeof(sf_block)))
        return 0;
    return sizeof *frame + frame->bad_lines * sizeof(sf_bad_line) +
           sf_round_up(frame->block_bytes, 8);
}

static uint64_t records_in(const void *header)
{
    const sf_plugin_frame *frame = header;
    return frame->block_bytes ? block_in(frame)->records : 0;
}

static void last_bookmark(sf_chunk chunk, sf_plugin_bookmark *bookmark)
{
    for (size_t at = 0; at + sizeof(sf_plugin_frame) <= chunk.bytes;) {
        const sf_plugin_frame *frame = (const sf_plugin_frame *)(chunk.text + at);
        if (!size_of(frame))
            return;
        *bookmark = frame->bookmark;
        at += size_of(frame);
    }
}

/* Records are built anew, so that no digest or largest id is taken on trust. */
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
    sf_parse_stats counts = {.bytes = frame->bytes,
                             .lines = frame->lines,
                             .blank = frame->blank,
                             .rejected = frame->rejected,
                             .bad = {.at = bad, .count = frame->bad_lines}};
    return sf_parse_stats_append(stats, &counts);
}

static sf_result parse_frame(sf_parser *parser, const void *header, sf_error *error)
{
    const sf_plugin_frame *frame = header;
    sf_record_writer *writer = &parser->writer;
    if (frame->block_bytes)
        SF_TRY(take_block(writer, frame, error));
    return writer->rest || take_counts(writer->stats, frame) ? SF_OK : sf_fail_memory(error);
}

static const sf_frame_ops frames = {
    .sender = "plug-in",
    .header_bytes = sizeof(sf_plugin_frame),
    .size_of = size_of,
    .records_in = records_in,
    .parse = parse_frame,
};

static sf_framing framing(const sf_format_spec *spec, const sf_schema *input_schema)
{
    sf_framing result = sf_frames_framing(&frames);
    result.bookmark = last_bookmark;
    return result;
}

static sf_result parse(sf_parser *parser, const sf_file_split *split, sf_error *error)
{
    return sf_frames_parse(&frames, parser, split->chunk, error);
}

const sf_format_ops sf_format_plugin = {
    .name = "plugin",
    .stored_id = 2,
    .flags = SF_FORMAT_COUNTS_BYTES,
    .framing = framing,
    .process_name = "plug-in",
    .parse = parse,
};
