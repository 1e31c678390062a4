/* Text cut into runs of whole lines, which threads can parse side by side. */
#pragma once

#include "source/source.h"

#define SF_CHUNK_BYTES SF_MIB
#define SF_MAX_LINE_BYTES (64 * SF_MIB)
#define SF_TEXT_MARGIN 64

/* Empty, or ends in a newline. SF_TEXT_MARGIN bytes on either side may be read. */
typedef struct {
    const char *text;
    size_t bytes;
} sf_chunk;

/* The memory behind a chunk. All zeros is an empty one. */
typedef struct {
    char *memory;
    size_t capacity, filled;
} sf_text;

void sf_text_free(sf_text *text);

/* The lines that start in [start, stop) of a file of `size` bytes. Any number of threads can take
 * ranges of one file at once. */
sf_result sf_chunk_of_range(int fd, uint64_t size, uint64_t start, uint64_t stop, sf_text *text,
                            sf_chunk *chunk, sf_error *error);

/* The source's next lines, about `bytes` of them, in `text`. `held` goes with the source and keeps
 * what has been read but not handed out; the two may trade memory. Gives SF_PENDING as the source
 * does, and SF_END with the last chunk, which is why a failed command's half line is never seen. */
sf_result sf_chunk_of_source(sf_source *source, size_t bytes, sf_text *held, sf_text *text,
                             sf_chunk *chunk, sf_error *error);

/* The whole lines in `held`, for one who cannot wait for a full chunk. SF_PENDING if it has none.
 */
sf_result sf_chunk_of_held(sf_text *held, sf_text *text, sf_chunk *chunk, sf_error *error);
