/* One file while it is being loaded. A large file of plain lines is read by ranges, on any number
 * of threads at once. Any other is read in order, by one thread at a time: one that is sampled, one
 * that is in the cache, and CSV, where only the text before a newline tells whether it ends a row.
 */
#pragma once

#include "pass/cache.h"
#include "pass/pipeline.h"

typedef struct {
    const sf_recipe *recipe;
    sf_origin origin;
    uint64_t size, stamp;
    size_t pattern;
    bool eager, must_not_change;
    sf_sample sample;     /* for the next chunk */
    sf_heading *headings; /* the present attempt's first; chunks of the others may be in a lane */
    bool is_afresh;       /* the next chunk is an attempt's first */
    sf_cached *cached;    /* or NULL */

    /* One of these three, unless the cache has it. */
    uint64_t ranges;
    sf_pipeline *pipeline;
    sf_source *source;

    sf_text held;      /* with `source` */
    uint64_t position; /* how much of the stored file has been consumed in order */
} sf_input;

/* What one read gave. */
typedef struct {
    sf_passage passage;
    bool is_cached; /* and then these take its place */
    sf_cached_block cached;
    sf_tally tally;

    uint64_t stored; /* how many bytes of the file that took */
    bool retrying;   /* see sf_pipeline_read */
} sf_reading;

bool sf_input_needs_command(const sf_file *file, const sf_recipe *recipe);

/* Close it even if this fails. `eager` is as in sf_pipeline_open; such a reader goes over the files
 * many times, so they must still be as they were listed. */
sf_result sf_input_open(sf_input *input, const sf_files *files, size_t index,
                        const sf_recipe *recipe, sf_shelf *shelf, bool eager, sf_error *error);

/* Range `number`, or else the next chunk, with the results of sf_chunk_of_source. */
sf_result sf_input_read(sf_input *input, uint64_t number, sf_text *text, sf_reading *reading,
                        sf_error *error);

/* Fails if the file has been written to, where that could have mixed old text with new. */
sf_result sf_input_verify(const sf_input *input, sf_error *error);

void sf_input_close(sf_input *input);
