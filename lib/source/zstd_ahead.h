/* Decodes the next frames of a local zstd file on other workers, while its reader goes through it
 * in order. It only speculates: a frame that is too large, damaged or short of memory is left to
 * the reader's own decoder, which also words every error. */
#pragma once

#include "memory/pool.h"
#include "runtime/workers.h"

typedef struct sf_zstd_ahead sf_zstd_ahead;

typedef struct {
    const char *text;
    size_t bytes;
    uint64_t stop; /* in the file: where the next frame starts */
} sf_decoded_frames;

/* Borrows `fd`, and leaves its offset alone. NULL if memory ran out, or there is only one worker.
 */
sf_zstd_ahead *sf_zstd_ahead_new(int fd, sf_workers *workers, sf_pool *pool);
void sf_zstd_ahead_free(sf_zstd_ahead *ahead);

/* Lends, until the next call, the text of some frames from `start` on. False if the caller must
 * decode the frame there itself. It may wait for another worker to finish those frames. */
bool sf_zstd_ahead_take(sf_zstd_ahead *ahead, uint64_t start, sf_decoded_frames *frames);
