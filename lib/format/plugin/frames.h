/* What a plug-in's process sends: parcels, each a header, its bad lines and a block of the written
 * slots. Both ends are the same program, so this is no stored format. Nothing in it is trusted. */
#pragma once

#include "source/chunk.h"
#include "transform/record_writer.h"

/* Records of empty lists take no bytes, so size is no bound. */
#define SF_MAX_FRAME_RECORDS 65536
#define SF_PLUGIN_FRAME_MAGIC 0x4C435250U /* "PRCL" */

typedef struct {
    uint32_t magic;
    uint32_t bad_lines;   /* sf_bad_lines that follow */
    uint64_t block_bytes; /* 0 if it has no records; padding to a multiple of 8 follows the block */
    uint64_t bytes, lines, blank, rejected;
    sf_bookmark bookmark; /* after it. Parcels are cut by the clock, so a retry's bytes differ. */
} sf_plugin_frame;

sf_framer sf_plugin_frames_whole;
void sf_plugin_frames_bookmark(sf_chunk chunk, sf_bookmark *bookmark);

/* The chunk is aligned to 8. Records are built anew, so no digest or largest id is taken on trust.
 */
sf_result sf_plugin_frames_parse(sf_record_writer *writer, sf_chunk chunk, sf_error *error);
