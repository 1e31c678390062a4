/* One complete load of a dataset: blocks in file order. Immutable once its loader has finished. */
#pragma once

#include "format/parser.h"
#include "pool/blocks.h"
#include "source/files.h"

#define SF_FINGERPRINT_VERSION 1

typedef struct {
    sf_files files;
    sf_tally *tallies; /* by file; after a failure, of what had been read */

    /* Empty after a failure. */
    sf_blocks blocks;
    sf_shard *shards;
    size_t shard_count;
} sf_pass;

/* Depends on the records and their order, and on nothing else. A stored format. */
uint64_t sf_pass_fingerprint(const sf_pass *pass);

/* What its blocks take. */
uint64_t sf_pass_bytes(const sf_pass *pass);

/* These give memory back to the system, which is slow: call them on a worker. */
void sf_pass_drop_records(sf_pass *pass);
void sf_pass_free(sf_pass *pass);
