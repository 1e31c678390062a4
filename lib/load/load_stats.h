/* The statistics of one reading of a list of files: what became of every line, and of the time. */
#pragma once

#include "base/clock.h"
#include "source/files.h"
#include "transform/parse_stats.h"

/* What a load is waiting for. */
typedef enum {
    SF_LOAD_IDLE,    /* its readers, or nothing any more */
    SF_LOAD_COMMAND, /* a worker is free, and no command has output */
    SF_LOAD_PARSE,
    SF_LOAD_QUEUED, /* other datasets' commands have all the permits */
} sf_load_stage;

/* Counts of files. */
typedef struct {
    uint64_t hits, written, warnings;
    sf_error last_warning;
} sf_cache_counts;

/* All zeros is a load that has not begun. */
typedef struct {
    const sf_files *files;
    sf_parse_stats *file_stats; /* by file */
    sf_parse_stats total;       /* with no bad lines kept */
    uint64_t stored_bytes;
    uint64_t charged; /* for `file_stats` */
    sf_pool *pool;
    size_t files_opened, files_read, first_unread;
    uint64_t retries;
    sf_error last_retry;
    sf_cache_counts cache;
    sf_stopwatch time; /* by sf_load_stage */

    /* For the estimate of what a load that does not fit would need. */
    uint64_t parsed_bytes, parsed_records; /* stored bytes that have become blocks, in any order */
    uint64_t block_bytes;
    bool lacked_buffers; /* the load lacked memory for reading, and not only for its blocks */

    /* Only for a stream. */
    sf_error failure;
    sf_error first_bad_line; /* if it keeps no statistics by file */
    uint64_t left_behind;    /* consumers that were detached */
} sf_load_stats;

/* Charges `pool` for the per-file statistics, and the `extra_bytes` that the caller keeps for each
 * file. */
sf_result sf_load_stats_open(sf_load_stats *stats, const sf_files *files, size_t extra_bytes,
                             sf_pool *pool, sf_error *error);
sf_result sf_load_stats_add(sf_load_stats *stats, size_t file, const sf_parse_stats *next,
                            sf_error *error);

/* The file has been read to its end. `warning` is the cache's, and may be SF_OK. */
void sf_load_stats_close_file(sf_load_stats *stats, size_t file, bool was_cached,
                              bool is_now_cached, const sf_error *warning);

/* Adds a later reading's retries, and its uses of the cache. */
void sf_load_stats_add_incidents(sf_load_stats *sum, const sf_load_stats *later);

/* As if nothing of the file had been read. */
void sf_load_stats_discard(sf_load_stats *stats, size_t file);
void sf_load_stats_free(sf_load_stats *stats);

/* Words the failure of a load that has more bad lines than `allowed`, from the first of them. */
void sf_load_stats_blame(const sf_load_stats *stats, uint64_t allowed, sf_error *error);

/* No records at all is an error. */
sf_result sf_load_stats_refuse_empty(const sf_load_stats *stats, sf_error *error);
