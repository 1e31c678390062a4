/* One file while it is being loaded: it yields splits, or blocks from the cache. A plain local file
 * whose format can number its splits is read on any number of threads at once. Any other file, and
 * one that is sampled or cached, is read in order, by one thread at a time. */
#pragma once

#include "cache/cache.h"
#include "load/command_reader.h"

/* What a load's files have in common. */
typedef struct {
    const sf_files *files;
    const sf_load_spec *load_spec;
    sf_cache_dir *cache_dir;
    sf_pool *pool;
    sf_workers *workers;
    sf_mapped_files *maps; /* or NULL */
    bool streaming;        /* see sf_command_reader_open */
} sf_input_file_spec;

typedef struct {
    const sf_load_spec *load_spec;
    sf_source_spec origin;
    struct stat opened;  /* of a remote file, only the size, or 0 */
    uint64_t downloaded; /* see sf_source_spec */
    size_t pattern;
    bool streaming;
    sf_tracker tracker;      /* of what reading in order takes: text, decompressors and processes */
    sf_sample sample;        /* for the next split */
    sf_format_file file;     /* as the format sees it */
    bool is_at_start;        /* the next split is the first, of the file or of a retry */
    sf_cache_handle *cached; /* or NULL */

    /* One of these is set, unless the cache has the file, or `file.splits` may be read at once. */
    sf_command_reader *command_reader;
    sf_source *source;

    sf_chunk_buffer unsplit; /* read from `source`, and not yet in a split */
    uint64_t position;       /* how much of the stored file has been consumed in order */
    uint64_t credited;       /* how much of that the splits so far stand for */
} sf_input_file;

/* What one read gave. */
typedef struct {
    sf_file_split split;
    bool is_cached; /* then `cached` and `stats` stand in for the split */
    sf_cache_block cached;
    sf_parse_stats stats;

    uint64_t stored; /* how many bytes of the file the read took, */
    uint64_t credit; /* and how many its split stands for */
    bool can_wait;   /* the read was refused optional memory, and may be tried again */
    bool retrying;   /* see sf_command_reader_read */
} sf_read_result;

bool sf_input_file_needs_command(const sf_file *file, const sf_load_spec *load_spec);

/* Close the file even if this fails, and do not move it. A stream reads its files many times, so
 * they must still be as they were listed. For other loads, a file may have been replaced whole. */
sf_result sf_input_file_open(sf_input_file *input, const sf_input_file_spec *spec, size_t index,
                             sf_error *error);

/* Reads split `number` if `file.splits` counts them, and else the next, with the results of
 * sf_chunk_of_source. Fails if the file has changed since it was opened, so no split mixes two
 * versions. All memory that it takes is optional if that of `text` is. */
sf_result sf_input_file_read(sf_input_file *input, uint64_t number, sf_chunk_buffer *text,
                             sf_read_result *out, sf_error *error);

/* Fails if a local file has changed since it was opened. */
sf_result sf_input_file_check(const sf_input_file *input, sf_error *error);

void sf_input_file_close(sf_input_file *input);
