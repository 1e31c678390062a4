/* One file while it is being loaded. A large file of plain lines is read by ranges, on any number
 * of threads at once. Any other is read in order, by one thread at a time: one that is sampled, one
 * that is in the cache, and CSV, where only the text before a newline tells whether it ends a row.
 */
#pragma once

#include "cache/cache.h"
#include "load/command_reader.h"

/* What a load's inputs have in common. */
typedef struct {
    const sf_files *files;
    const sf_load_spec *load_spec;
    sf_cache_dir *cache_dir;
    sf_pool *pool;
    sf_mapped_files *maps; /* or NULL */
    bool streaming;        /* see sf_command_reader_open */
} sf_input_file_spec;

typedef struct {
    const sf_load_spec *load_spec;
    sf_origin origin;
    struct stat opened; /* of a local file; else zeros */
    size_t pattern;
    bool streaming;
    sf_tracker tracker;   /* of what reading in order takes: text, decoders and processes */
    sf_sample sample;     /* for the next chunk */
    sf_heading *headings; /* the present attempt's first; chunks of the others may be in a lane */
    bool is_afresh;       /* the next chunk is an attempt's first */
    sf_cache_handle *cached; /* or NULL */

    /* One of these three, unless the cache has it. */
    uint64_t ranges;
    sf_command_reader *command_reader;
    sf_source *source;

    sf_text held;      /* with `source` */
    uint64_t position; /* how much of the stored file has been consumed in order */
    uint64_t credited; /* and of that, by chunks that have been handed out */
} sf_input_file;

/* What one read gave. */
typedef struct {
    sf_file_split split;
    bool is_cached; /* and then these take its place */
    sf_cache_block cached;
    sf_parse_stats stats;

    uint64_t stored; /* how many bytes of the file the read took, */
    uint64_t share;  /* and how many its chunk stands for */
    bool can_wait;   /* it was refused optional memory, has lost nothing, and may be tried again */
    bool retrying;   /* see sf_command_reader_read */
} sf_read_result;

bool sf_input_file_needs_command(const sf_file *file, const sf_load_spec *load_spec);

/* Close it even if this fails. It must not be moved. An eager reader goes over the files many
 * times, so they must still be as they were listed. For any other, one may have been replaced
 * whole. */
sf_result sf_input_file_open(sf_input_file *input, const sf_input_file_spec *spec, size_t index,
                             sf_error *error);

/* Range `number`, or else the next chunk, with the results of sf_chunk_of_source. It fails if the
 * file has changed since it was opened, so no chunk mixes two versions. All memory that it takes is
 * optional if that of `text` is. */
sf_result sf_input_file_read(sf_input_file *input, uint64_t number, sf_text *text,
                             sf_read_result *reading, sf_error *error);

void sf_input_file_close(sf_input_file *input);
