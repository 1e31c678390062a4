#include "format/arrow/piped.h"

#include "format/arrow/frame.h"
#include "format/arrow/parser.h"

static sf_framing framing(const sf_format_spec *spec, const sf_schema *input_schema)
{
    return sf_frames_framing(&sf_arrow_frames);
}

/* The pipe also ends when the client dies, and the rows so far must not pass for all. `state` only
 * records that the end has been seen. */
static sf_result check_end(sf_format_file *file, sf_file_split *split, bool is_last,
                           sf_error *error)
{
    sf_chunk chunk = split->chunk;
    for (size_t at = 0; chunk.bytes - at >= sizeof(sf_frame);) {
        const sf_frame *frame = (const sf_frame *)(chunk.text + at);
        uint64_t size = sf_frame_size(frame);
        if (!size)
            return sf_fail(error, SF_DATA, "what the client sent is damaged");
        file->state = frame->kind == SF_FRAME_END ? file : NULL;
        at += sf_min(size, chunk.bytes - at);
    }
    if (is_last && !file->state)
        return sf_fail(error, SF_DATA, "the client went away before it had sent all rows");
    return SF_OK;
}

static void close_file(sf_format_file *file)
{
}

const sf_format_ops sf_format_piped_frames = {
    .name = "arrow",
    .stored_id = 11,
    .flags = SF_FORMAT_TYPED | SF_FORMAT_COUNTS_BYTES,
    .framing = framing,
    .read_header = check_end,
    .close_file = close_file,
    .parser_init = sf_arrow_parser_init,
    .parser_free = sf_arrow_parser_free,
    .parse = sf_arrow_parse,
};
