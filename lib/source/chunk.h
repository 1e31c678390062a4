/* Splits input into chunks of whole lines or records, which threads can parse in parallel. */
#pragma once

#include "source/source.h"

#define SF_CHUNK_BYTES SF_MIB
#define SF_MAX_LINE_BYTES (64 * SF_MIB)
#define SF_TEXT_MARGIN 64

/* Lines end in a newline, even the last. SF_TEXT_MARGIN bytes on either side may be read. */
typedef struct {
    char *text; /* its parser may write to it */
    size_t bytes;
} sf_chunk;

/* A span of a chunk's text. */
typedef struct {
    const char *start, *end;
} sf_line;

/* Returns the size of the whole records at the start of `data`; adds their count to `*records`. */
typedef size_t sf_framer(const void *context, const char *data, size_t bytes, uint64_t *records);

/* Where a format may be split. All zeros means at every newline. */
typedef struct {
    sf_framer *whole;
    const void *context;
    bool is_binary;
    sf_plain_test *is_plain; /* see sf_source_spec */

    /* Gives the producer's position at the chunk's end. NULL unless the producer can resume. */
    void (*bookmark)(sf_chunk chunk, sf_plugin_bookmark *bookmark);
} sf_framing;

/* The buffer behind a chunk. All zeros is an empty buffer. If its tracker refuses memory, the
 * functions below give SF_LIMIT, lose nothing, and may be called again. */
typedef struct {
    sf_tracker *tracker; /* or NULL */
    char *memory;
    size_t capacity, filled;
    size_t searched; /* in a `held` buffer: this many first bytes have no whole line */
} sf_chunk_buffer;

/* Room for `bytes`, aligned to 8. */
sf_result sf_chunk_buffer_reserve(sf_chunk_buffer *text, size_t bytes, char **start,
                                  sf_error *error);

/* Swaps two buffers' memory, and moves the charges between their trackers. */
void sf_chunk_buffer_swap(sf_chunk_buffer *a, sf_chunk_buffer *b);
void sf_chunk_buffer_free(sf_chunk_buffer *text);

/* The lines that start in [start, stop) of a file of `size` bytes. Any number of threads can take
 * ranges of one file at once. */
sf_result sf_chunk_of_range(int fd, uint64_t size, uint64_t start, uint64_t stop,
                            sf_chunk_buffer *text, sf_chunk *chunk, sf_error *error);

/* Puts the source's next lines, about `bytes` of them, in `text`. `held` belongs with the source
 * and keeps what has been read but not handed out; the two buffers may swap memory. Gives
 * SF_PENDING as the source does, and SF_END with the last chunk, so a failed command's half line is
 * never seen. A binary file's last chunk may end in part of a record. */
sf_result sf_chunk_of_source(sf_source *source, sf_framing framing, size_t bytes,
                             sf_chunk_buffer *held, sf_chunk_buffer *text, sf_chunk *chunk,
                             sf_error *error);

/* The whole lines in `held`, for a caller that cannot wait for a full chunk; SF_PENDING if none. */
sf_result sf_chunk_of_held(sf_framing framing, sf_chunk_buffer *held, sf_chunk_buffer *text,
                           sf_chunk *chunk, sf_error *error);
