/* Parquet. A Python child process reads each file with pyarrow, and sends frames (see
 * format/frames.h), each with some rows of every input column, column by column:
 *
 *     sf_column_frame
 *     for each column:   sf_frame_column
 *                        uint32 counts[rows]    a null has none, and a list its length
 *                        8-byte cells[count]    numbers, or sf_tokens that count from the text
 *                        uint8 gaps[count]      if has_gaps: which numbers are a list's nulls
 *                        char text[text_bytes]  newlines, with a token between each two
 *
 * Each part is padded to a multiple of 8 bytes. */
#pragma once

#include "format/format.h"

extern const sf_format_ops sf_format_parquet;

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
