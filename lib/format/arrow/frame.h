/* A frame: some rows of every input column, in Arrow's own layout. The decoder and clients make
 * them, in lib/python/slotfeed/_decoder/frames.py.
 *
 *     sf_frame
 *     sf_frame_column[input columns]
 *     buffers, each padded to 8 bytes
 *
 * Each `_at` counts bytes from the frame's start, and is 0 if there is no such buffer. A frame is
 * never stored, and nothing in one is trusted. */
#pragma once

#include "transform/mapping.h"

#define SF_FRAME_MAGIC 0x46414653U /* "SFAF". A client of a release sends this layout. */

typedef enum {
    SF_FRAME_ROWS,
    SF_FRAME_BAD_LINE, /* one row, with a reason and no columns */
    SF_FRAME_END,      /* a client has sent all; without it, the client may have died */
} sf_frame_kind;

typedef struct {
    uint32_t magic, kind, rows, bytes;
    uint64_t stored_bytes; /* of the file, that it stands for */
    uint32_t blank_at;     /* a byte for each row: whether it is only a blank line */
    uint32_t reason_at;    /* NUL-terminated */
} sf_frame;

typedef enum {
    SF_ARROW_NULL, /* every value is null, and there are no buffers */
    SF_ARROW_I8,
    SF_ARROW_I16,
    SF_ARROW_I32,
    SF_ARROW_I64,
    SF_ARROW_U8,
    SF_ARROW_U16,
    SF_ARROW_U32,
    SF_ARROW_U64,
    SF_ARROW_F32,
    SF_ARROW_F64,
    SF_ARROW_STRING, /* as in a CSV cell, spaces around it are no part of it */
    SF_ARROW_BINARY,
} sf_arrow_type;

/* Offsets are uint32, one more than the items that they bound, and count from the first of them. */
typedef struct {
    uint8_t type;       /* an sf_arrow_type */
    uint8_t unit;       /* an sf_time_unit */
    uint8_t exact_bits; /* see sf_cells */
    uint8_t first_bit;  /* of the validity */
    uint32_t count;     /* of values */
    uint32_t entries;   /* of text's dictionary, or 0 */
    uint32_t lists_at;  /* the offsets of each row's values; without them, each row has one */
    uint32_t validity_at;
    uint32_t values_at;  /* numbers, or a dictionary's uint32 indices */
    uint32_t offsets_at; /* of each value's text, or each entry's */
    uint32_t text_at;
} sf_frame_column;

static inline const void *sf_frame_at(const sf_frame *frame, uint32_t at)
{
    return at ? (const char *)frame + at : NULL;
}

static inline const sf_frame_column *sf_frame_columns(const sf_frame *frame)
{
    return (const sf_frame_column *)(frame + 1);
}

static inline size_t sf_arrow_width(sf_arrow_type type)
{
    return (const uint8_t[]){0, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 4, 4}[type];
}

/* The frame's size, or 0 if its header is damaged. */
uint64_t sf_frame_size(const void *header);

/* Whether all that a frame of that size points to lies within it. Dictionaries' indices are left to
 * their reader. */
bool sf_frame_is_sound(const sf_frame *frame, size_t columns);
