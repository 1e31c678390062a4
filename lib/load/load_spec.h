#pragma once

#include "block/groups.h"
#include "cache/mapped_file.h"
#include "format/parser.h"
#include "runtime/semaphore.h"
#include "source/files.h"

typedef struct {
    const char *folder; /* NULL for no cache */
    uint64_t limit;
    bool remote;              /* remote files are cached too, by their names alone */
    uint64_t identity;        /* of all the keys that decide what blocks a file gives */
    uint64_t former_identity; /* under which the first release stored them, or the same */
    const sf_files *depends;  /* or NULL */
} sf_cache_spec;

/* How a dataset's files become records. All of it is borrowed for the length of a load. */
typedef struct {
    const sf_schema *schema;
    const char *command, *download, *directory; /* see sf_origin */
    uint64_t timeout_ns;                        /* of a command's silence; 0 for none */
    uint64_t retries;                           /* of each file's commands */
    uint64_t max_bad_lines;
    size_t chunk_bytes;  /* at most */
    char *const *plugin; /* see sf_origin */
    sf_format_spec format_spec;
    double sample_rate; /* 0 keeps all */
    uint64_t sample_seed;
    uint64_t mapping_digest; /* of the keys that the grammar's mapping was made of */
    sf_cache_spec cache;
    bool may_be_empty; /* as one host's part may */

    /* Once all has been read, in this order; not in a stream. */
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
    sf_mapped_files *maps;  /* or NULL, to copy cache entries */
} sf_resources;
