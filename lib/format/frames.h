/* The output of a child process that translates a file: frames, each with a fixed header that gives
 * its size, a multiple of 8. No frame is stored, and nothing in one is trusted. */
#pragma once

#include "format/format.h"

typedef struct {
    const char *sender; /* for errors */
    size_t header_bytes;
    uint64_t (*size_of)(const void *header); /* the whole frame's; 0 if the header is damaged */
    uint64_t (*records_in)(const void *frame);
    sf_result (*parse)(sf_parser *parser, const void *frame, sf_error *error);
} sf_frame_ops;

sf_framing sf_frames_framing(const sf_frame_ops *frames);

/* Parses each frame of a chunk that is aligned to 8, until the block is full. */
sf_result sf_frames_parse(const sf_frame_ops *frames, sf_parser *parser, sf_chunk chunk,
                          sf_error *error);
