#include "source/chunk.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "source/changes.h"

#define LOOK_AHEAD (16 * SF_KIB) /* read with a range, to finish its last line in the same call */

static char *start_of(const sf_chunk_buffer *text)
{
    return text->memory + SF_TEXT_MARGIN;
}

/* Reserves one byte more, for a missing final newline. */
static sf_result reserve(sf_chunk_buffer *text, size_t bytes, sf_error *error)
{
    if (text->memory && bytes <= text->capacity)
        return SF_OK;
    SF_TRY(sf_tracker_add(text->tracker, bytes - text->capacity, error));
    char *memory = realloc(text->memory, SF_TEXT_MARGIN + bytes + 1 + SF_TEXT_MARGIN);
    if (!memory) {
        sf_tracker_remove(text->tracker, bytes - text->capacity);
        return sf_fail_memory(error);
    }
    memset(memory, 0, SF_TEXT_MARGIN);
    text->memory = memory;
    text->capacity = bytes;
    return SF_OK;
}

sf_result sf_chunk_buffer_reserve(sf_chunk_buffer *text, size_t bytes, char **start,
                                  sf_error *error)
{
    SF_TRY(reserve(text, bytes, error));
    *start = start_of(text);
    return SF_OK;
}

void sf_chunk_buffer_swap(sf_chunk_buffer *a, sf_chunk_buffer *b)
{
    sf_chunk_buffer old_a = *a;
    sf_tracker_move(a->tracker, b->tracker, a->capacity);
    sf_tracker_move(b->tracker, a->tracker, b->capacity);
    sf_tracker *other = b->tracker;
    *a = *b;
    *b = old_a;
    a->tracker = old_a.tracker;
    b->tracker = other;
    a->searched = b->searched = 0;
}

void sf_chunk_buffer_free(sf_chunk_buffer *text)
{
    free(text->memory);
    sf_tracker_remove(text->tracker, text->capacity);
    *text = (sf_chunk_buffer){.tracker = text->tracker};
}

/* Grows the search for a long line's end, slowly once large, so that little is read past that end.
 */
static size_t next_read_size(size_t bytes)
{
    return bytes < 4 * SF_MIB ? 2 * bytes : bytes + bytes / 8;
}

static sf_result refuse_long_line(sf_error *error)
{
    return sf_fail(error, SF_LIMIT, "a line is longer than %zu MiB; lines must end in LF or CRLF",
                   SF_MAX_LINE_BYTES / SF_MIB);
}

/* The text from `first` on, with a newline added if the file's last line lacks one. */
static sf_chunk last_chunk(sf_chunk_buffer *text, size_t first)
{
    char *data = start_of(text);
    if (text->filled > first && data[text->filled - 1] != '\n')
        data[text->filled++] = '\n';
    return (sf_chunk){data + first, text->filled - first};
}

/* Reads on until `text` holds `bytes` of the file from `offset`. */
static sf_result read_range(int fd, uint64_t offset, size_t bytes, sf_chunk_buffer *text,
                            sf_error *error)
{
    SF_TRY(reserve(text, bytes, error));
    while (text->filled < bytes) {
        ssize_t got = pread(fd, start_of(text) + text->filled, bytes - text->filled,
                            (off_t)(offset + text->filled));
        if (got < 0)
            return sf_fail_errno(error, "cannot read");
        if (got == 0)
            return sf_fail_changed(error);
        text->filled += (size_t)got;
    }
    return SF_OK;
}

sf_result sf_chunk_of_range(int fd, uint64_t size, uint64_t start, uint64_t stop,
                            sf_chunk_buffer *text, sf_chunk *chunk, sf_error *error)
{
    /* A line starts at p if byte p - 1 is a newline, so the range is shifted back by one. */
    uint64_t offset = start ? start - 1 : 0;
    size_t available = size - offset, last = stop - 1 - offset, first = 0;
    text->filled = 0;
    SF_TRY(read_range(fd, offset, sf_min(available, last + LOOK_AHEAD), text, error));
    if (start) {
        const char *newline = memchr(start_of(text), '\n', last);
        *chunk = (sf_chunk){start_of(text), 0};
        if (!newline)
            return SF_OK;
        first = (size_t)(newline - start_of(text)) + 1;
    }
    for (size_t searched = last;;) {
        char *data = start_of(text);
        const char *newline = memchr(data + searched, '\n', text->filled - searched);
        if (newline) {
            *chunk = (sf_chunk){data + first, (size_t)(newline + 1 - data) - first};
            return SF_OK;
        }
        searched = text->filled;
        if (searched - last >= SF_MAX_LINE_BYTES)
            return refuse_long_line(error);
        if (searched == available) {
            *chunk = last_chunk(text, first);
            return SF_OK;
        }
        size_t wanted = sf_min(next_read_size(searched), last + SF_MAX_LINE_BYTES);
        SF_TRY(read_range(fd, offset, sf_min(available, wanted), text, error));
    }
}

static sf_result fill(sf_source *source, sf_chunk_buffer *held, size_t bytes, sf_error *error)
{
    SF_TRY(reserve(held, bytes, error));
    while (held->filled < bytes) {
        size_t got = 0;
        SF_TRY(
            source->read(source, start_of(held) + held->filled, bytes - held->filled, &got, error));
        held->filled += got;
    }
    return SF_OK;
}

/* The size of the whole lines or records within the first `bytes` of `held`. */
static size_t whole_bytes(sf_framing framing, const sf_chunk_buffer *held, size_t bytes)
{
    if (framing.whole)
        return framing.whole(framing.context, start_of(held), bytes, &(uint64_t){0});
    const char *newline = memrchr(start_of(held), '\n', bytes);
    return newline ? (size_t)(newline + 1 - start_of(held)) : 0;
}

/* Hands out the first `bytes` of `held`. Only the rest is copied, and then the buffers swap. */
static sf_result split_off(size_t bytes, sf_chunk_buffer *held, sf_chunk_buffer *text,
                           sf_chunk *chunk, sf_error *error)
{
    size_t rest = held->filled - bytes;
    SF_TRY(reserve(text, rest, error));
    memcpy(start_of(text), start_of(held) + bytes, rest);
    text->filled = rest;
    *chunk = (sf_chunk){start_of(held), bytes};
    sf_chunk_buffer_swap(held, text);
    return SF_OK;
}

sf_result sf_chunk_of_source(sf_source *source, sf_framing framing, size_t bytes,
                             sf_chunk_buffer *held, sf_chunk_buffer *text, sf_chunk *chunk,
                             sf_error *error)
{
    text->filled = 0;
    if (!held->memory) /* so that a small file needs no memory of its own */
        sf_chunk_buffer_swap(held, text);
    for (size_t longest = sf_max(bytes, SF_MAX_LINE_BYTES); held->searched < longest;) {
        size_t wanted = sf_min(sf_max(bytes, next_read_size(held->searched)), longest);
        sf_result result = fill(source, held, wanted, error);
        if (result == SF_END) {
            sf_chunk_buffer_swap(held, text);
            *chunk =
                framing.is_binary ? (sf_chunk){start_of(text), text->filled} : last_chunk(text, 0);
        }
        if (result != SF_OK)
            return result;
        size_t whole = whole_bytes(framing, held, wanted);
        if (whole)
            return split_off(whole, held, text, chunk, error);
        held->searched = wanted;
    }
    return framing.is_binary ? sf_fail(error, SF_LIMIT, "a record is longer than %zu MiB",
                                       SF_MAX_LINE_BYTES / SF_MIB)
                             : refuse_long_line(error);
}

sf_result sf_chunk_of_held(sf_framing framing, sf_chunk_buffer *held, sf_chunk_buffer *text,
                           sf_chunk *chunk, sf_error *error)
{
    size_t whole = held->filled ? whole_bytes(framing, held, held->filled) : 0;
    return whole ? split_off(whole, held, text, chunk, error) : SF_PENDING;
}
