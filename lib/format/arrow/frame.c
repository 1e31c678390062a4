#include "format/arrow/frame.h"

#include <string.h>

#include "source/chunk.h"

uint64_t sf_frame_size(const void *header)
{
    const sf_frame *frame = header;
    bool is_sound = frame->magic == SF_FRAME_MAGIC && frame->kind <= SF_FRAME_END &&
                    frame->bytes >= sizeof *frame && frame->bytes <= SF_MAX_LINE_BYTES &&
                    frame->bytes % 8 == 0 && frame->rows <= SF_MAX_LINE_BYTES;
    return is_sound ? frame->bytes : 0;
}

static bool holds(const sf_frame *frame, uint32_t at, uint64_t bytes)
{
    return at && at % 8 == 0 && at <= frame->bytes && bytes <= frame->bytes - at;
}

/* Sets `*span` to the distance from the first offset to the last. */
SF_TARGET_CLONES static bool offsets_rise(const sf_frame *frame, uint32_t at, uint64_t items,
                                          uint32_t *span)
{
    if (!holds(frame, at, (items + 1) * sizeof(uint32_t)))
        return false;
    const uint32_t *offsets = sf_frame_at(frame, at);
    uint32_t falls = 0;
    for (size_t i = 0; i < items; i++)
        falls |= offsets[i] > offsets[i + 1];
    *span = offsets[items] - offsets[0];
    return !falls;
}

static bool column_is_sound(const sf_frame *frame, const sf_frame_column *column)
{
    uint64_t count = column->count;
    uint32_t listed = frame->rows, text_bytes;
    bool is_time = column->type == SF_ARROW_I32 || column->type == SF_ARROW_I64;
    if (column->type > SF_ARROW_BINARY || column->unit > (is_time ? SF_NANOSECONDS : SF_NO_UNIT) ||
        column->exact_bits > 64 || column->first_bit >= 8 ||
        (column->lists_at && !offsets_rise(frame, column->lists_at, frame->rows, &listed)) ||
        listed != count || count > SF_MAX_LINE_BYTES)
        return false;
    if (column->validity_at &&
        !holds(frame, column->validity_at, sf_ceil_div(column->first_bit + count, 8)))
        return false;
    bool is_text = column->type >= SF_ARROW_STRING;
    if (column->type != SF_ARROW_NULL && (!is_text || column->entries) &&
        !holds(frame, column->values_at, count * sf_arrow_width(column->type)))
        return false;
    if (!is_text)
        return !column->entries;
    return offsets_rise(frame, column->offsets_at, column->entries ? column->entries : count,
                        &text_bytes) &&
           holds(frame, column->text_at, text_bytes);
}

bool sf_frame_is_sound(const sf_frame *frame, size_t columns)
{
    if (frame->blank_at && !holds(frame, frame->blank_at, frame->rows))
        return false;
    if (frame->kind == SF_FRAME_END)
        return frame->rows == 0;
    if (frame->kind == SF_FRAME_BAD_LINE)
        return frame->rows == 1 && holds(frame, frame->reason_at, 1) &&
               memchr(sf_frame_at(frame, frame->reason_at), 0, frame->bytes - frame->reason_at);
    bool is_sound = holds(frame, sizeof *frame, columns * sizeof(sf_frame_column));
    for (size_t i = 0; is_sound && i < columns; i++)
        is_sound = column_is_sound(frame, &sf_frame_columns(frame)[i]);
    return is_sound;
}
