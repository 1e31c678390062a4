/* Writes a buffer on a GPU from its start to its end, through two halves of a pinned buffer: one is
 * filled while the other is copied. */
#pragma once

#include "gpu/stream.h"

typedef struct {
    sf_gpu_stream stream;
    const sf_buffer *to;
    uint64_t at, sent; /* bytes written, and those of them that are queued */
} sf_upload;

/* Close it even if this fails. */
sf_result sf_upload_open(sf_upload *upload, const sf_buffer *to, sf_pool *pool, sf_error *error);

/* With `bytes` NULL, it writes zeros. */
sf_result sf_upload_write(sf_upload *upload, const void *bytes, uint64_t count, sf_error *error);

/* Writes zeros up to that offset. */
sf_result sf_upload_skip_to(sf_upload *upload, uint64_t at, sf_error *error);

/* If `so_far` is SF_OK, zeroes the buffer's rest, which may hold what others left there. Returns
 * the outcome. */
sf_result sf_upload_close(sf_upload *upload, sf_result so_far, sf_error *error);
