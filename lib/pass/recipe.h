#pragma once

#include "base/quota.h"
#include "pool/pool.h"
#include "schema/schema.h"

/* How a dataset's files become records. All of it is borrowed for the length of a load. */
typedef struct {
    const sf_schema *schema;
    const char *command, *download, *directory; /* see sf_origin */
    uint64_t timeout_ns;                        /* of a command's silence; 0 for none */
    uint64_t retries;                           /* of each file's commands */
    uint64_t max_bad_lines;
    size_t chunk_bytes;
    bool portable; /* see sf_parser_new */
} sf_recipe;

/* What a load shares with others. */
typedef struct {
    sf_workers *workers;
    sf_pool *pool;
    sf_quota *commands; /* a permit for each file whose commands are running */
} sf_resources;
