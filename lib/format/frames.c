#include "format/frames.h"

/* A damaged header takes all that follows, so that parsing reports it. */
static size_t whole_frames(const void *context, const char *data, size_t bytes, uint64_t *records)
{
    const sf_frame_ops *frames = context;
    size_t whole = 0;
    while (bytes - whole >= frames->header_bytes) {
        uint64_t size = frames->size_of(data + whole);
        if (!size)
            return bytes;
        if (size > bytes - whole)
            break;
        *records += frames->records_in(data + whole);
        whole += size;
    }
    return whole;
}

sf_framing sf_frames_framing(const sf_frame_ops *frames)
{
    return (sf_framing){.whole = whole_frames, .context = frames, .is_binary = true};
}

sf_result sf_frames_parse(const sf_frame_ops *frames, sf_parser *parser, sf_chunk chunk,
                          sf_error *error)
{
    for (size_t at = 0; at < chunk.bytes && !parser->writer.rest;) {
        size_t left = chunk.bytes - at;
        uint64_t size = left < frames->header_bytes ? 0 : frames->size_of(chunk.text + at);
        if (!size || size > left)
            return sf_fail(error, SF_DATA, "the %s's output is damaged", frames->sender);
        SF_TRY(frames->parse(parser, chunk.text + at, error));
        at += size;
    }
    return SF_OK;
}
