/* What a load is given: a dataset's settings, and the daemon's resources. */
#pragma once

#include "block/arrays.h"
#include "block/groups.h"
#include "cache/cache_spec.h"
#include "cache/mapped_file.h"
#include "format/parser.h"
#include "load/decoders.h"
#include "runtime/semaphore.h"
#include "source/files.h"

/* Makes other records of a block's, on its way from the parser or the cache to the sink. The cache
 * keeps the block as it was parsed. Threads share a rewriter. */
typedef struct sf_rewriter {
    sf_result (*run)(const struct sf_rewriter *rewriter, const sf_block *block, sf_arrays *scratch,
                     sf_builder *out, sf_error *error);
} sf_rewriter;

/* How a dataset's files become records. All of it is borrowed for the length of a load. */
typedef struct {
    const sf_schema *schema;
    const char *command, *download, *directory; /* see sf_source_spec */
    const char *python;                         /* see sf_python */
    const int *pipe;                            /* see sf_source_spec */
    uint64_t timeout_ns;                        /* of a command's silence; 0 for none */
    uint64_t retries;                           /* of each file's commands */
    uint64_t max_bad_lines;
    size_t chunk_bytes;  /* at most */
    char *const *plugin; /* see sf_source_spec */
    sf_format_spec format_spec;
    double sample_rate; /* 0 keeps all */
    uint64_t sample_seed;
    uint64_t mapping_digest; /* of the config keys that the format's mapping was made from */
    sf_cache_spec cache;
    const sf_rewriter *rewriter; /* or NULL */
    bool may_be_empty;           /* as one host's part may */

    /* For the steps of a memory pass, in this order. The loader ignores them. */
    sf_group_key merge_key;
    uint64_t merge_size; /* 0 for any */
    sf_group_key group_key;
} sf_load_spec;

/* What a load shares with others. */
typedef struct {
    sf_workers *workers;
    sf_pool *pool;
    sf_semaphore *commands; /* a permit for each file whose commands are running */
    uint64_t owner;         /* of those permits: the same for all loads of a dataset */
    sf_mapped_files *maps;  /* or NULL, to copy from cache files and map none */
    sf_decoders *decoders;  /* or NULL, if no format needs them */
} sf_resources;
