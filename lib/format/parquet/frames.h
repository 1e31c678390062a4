/* What the Parquet reader's process sends: slabs, each some rows of every address, column by
 * column. The daemon carries that reader's source, so this is no stored format. Nothing in it is
 * trusted.
 *
 *     sf_column_frame
 *     for each address:  sf_frame_column
 *                        uint32 counts[rows]    a null has none, and a list its length
 *                        8-byte cells[count]    numbers, or sf_tokens that count from the text
 *                        uint8 gaps[count]      if has_gaps: which numbers are a list's nulls
 *                        char text[text_bytes]  newlines, with a token between each two
 *
 * Each part is padded to a multiple of 8 bytes. */
#pragma once

#include "transform/cell_batch.h"

#define SF_COLUMN_FRAME_MAGIC 0x42414C53U /* "SLAB" */

typedef struct {
    uint32_t magic, rows;
    uint64_t bytes; /* with this header */
} sf_column_frame;

typedef struct {
    uint8_t type;       /* an sf_cell_type */
    uint8_t unit;       /* an sf_time_unit */
    uint8_t exact_bits; /* see sf_cells */
    uint8_t has_gaps;
    uint32_t count;
    uint64_t text_bytes;
} sf_frame_column;

sf_framer sf_column_frames_whole;

/* The chunk is aligned to 8. */
sf_result sf_column_frames_cut(sf_cell_batch *batch, sf_chunk chunk, sf_error *error);
