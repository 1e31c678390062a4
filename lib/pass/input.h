/* One file while it is being loaded. A large plain file is read by ranges, on any number of
 * threads at once; any other is a stream, read by one thread at a time. */
#pragma once

#include <sys/stat.h>

#include "pass/recipe.h"
#include "source/chunk.h"

typedef struct {
    int fd;
    struct stat opened;
    uint64_t ranges; /* 0 in a stream */
    sf_source *source;
    sf_text held;
    uint64_t position; /* how much of the stored file the stream has consumed */
} sf_input;

/* Close it even if this fails. `interrupt` is as in sf_command. */
sf_result sf_input_open(sf_input *input, const char *path, const sf_recipe *recipe, int interrupt,
                        sf_error *error);

/* Range `number`, or a stream's next chunk with the results of sf_chunk_of_source. `stored` is how
 * many bytes of the file that took. */
sf_result sf_input_read(sf_input *input, const sf_recipe *recipe, uint64_t number, sf_text *text,
                        sf_chunk *chunk, uint64_t *stored, sf_error *error);

/* Fails if the file was written to since it was opened: its ranges might not fit together. */
sf_result sf_input_verify(const sf_input *input, sf_error *error);

void sf_input_close(sf_input *input);
