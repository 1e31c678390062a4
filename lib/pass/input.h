/* One file while it is being loaded. A large file of plain text is read by ranges, on any number
 * of threads at once, unless it is sampled; any other is read in order, by one thread at a time. */
#pragma once

#include "pass/pipeline.h"
#include "source/files.h"

typedef struct {
    const sf_recipe *recipe;
    int fd; /* -1 for a remote file */
    uint64_t size, stamp;
    bool eager, must_not_change;
    sf_sample sample; /* for the next chunk */

    /* One of these three. */
    uint64_t ranges;
    sf_pipeline *pipeline;
    sf_source *source;

    sf_text held;      /* with `source` */
    uint64_t position; /* how much of the stored file has been consumed in order */
} sf_input;

/* What one read gave. */
typedef struct {
    sf_chunk chunk;
    sf_sample sample;
    uint64_t stored; /* how many bytes of the file that took */
    bool retrying;   /* see sf_pipeline_read */
} sf_reading;

bool sf_input_needs_command(const sf_file *file, const sf_recipe *recipe);

/* Close it even if this fails. `eager` is as in sf_pipeline_open; such a reader goes over the files
 * many times, so they must still be as they were listed. */
sf_result sf_input_open(sf_input *input, const sf_files *files, size_t index,
                        const sf_recipe *recipe, bool eager, sf_error *error);

/* Range `number`, or else the next chunk, with the results of sf_chunk_of_source. */
sf_result sf_input_read(sf_input *input, uint64_t number, sf_text *text, sf_reading *reading,
                        sf_error *error);

/* Fails if the file has been written to, where that could have mixed old text with new. */
sf_result sf_input_verify(const sf_input *input, sf_error *error);

void sf_input_close(sf_input *input);
