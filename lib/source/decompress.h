/* A source that decompresses another: gzip by ISA-L, or zstd, with any number of members. */
#pragma once

#include "memory/tracker.h"
#include "runtime/workers.h"
#include "source/byte_source.h"

typedef enum {
    SF_PLAIN,
    SF_GZIP,
    SF_ZSTD,
    SF_ZLIB,
} sf_codec;

/* Pushes a decompressor on `*source`. Even after a failure, closing `*source` frees everything. */
sf_result sf_stack_decompressor(sf_codec codec, sf_tracker *tracker, sf_source **source,
                                sf_error *error);

/* Before the first read of a decompressor that has a tracker, and lies on the local file `fd`: lets
 * other workers help, where the codec allows. */
void sf_decompressor_share(sf_source *source, int fd, sf_workers *workers);
