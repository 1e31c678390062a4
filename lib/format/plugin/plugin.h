/* The format "plugin": a user's library parses each file in a child process. That sends frames (see
 * format/frames.h), each a header, its bad lines and a block of the input schema. */
#pragma once

#include "format/format.h"

extern const sf_format_ops sf_format_plugin;

/* Records of empty lists take no bytes, so a frame's size does not bound their count. */
#define SF_MAX_FRAME_RECORDS 65536
#define SF_PLUGIN_FRAME_MAGIC 0x4C435250U /* "PRCL" */

typedef struct {
    uint32_t magic;
    uint32_t bad_lines;   /* sf_bad_lines that follow */
    uint64_t block_bytes; /* 0 if it has no records; padding to a multiple of 8 follows the block */
    uint64_t bytes, lines, blank, rejected;
    sf_plugin_bookmark
        bookmark; /* at its end. Frames are cut by the clock, so a retry's bytes differ. */
} sf_plugin_frame;
