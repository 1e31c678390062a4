/* The starts of a few files, spread evenly over the list. Each is read once. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "daemon/cmd/ctl/init/span.h"
#include "source/files.h"

typedef struct {
    const char *path, *version; /* as in sf_file */
    const char *below; /* the part of the path that the user did not spell out for all files */
    sf_line text;      /* whole lines or records, decompressed, between two NULs */
    bool is_seekable;  /* it comes from no command or archive */
    char *copy;        /* see copies.h */
} file_sample;

typedef struct {
    SF_VEC(file_sample) files; /* at least one, and none that is blank */
    const char *format;        /* if their first bytes show it; NULL for other lines of text */
    const char *command;       /* that they were read through, or NULL */
    SF_VEC(sf_line) lines;     /* of all that text, trimmed, but for blank ones and comments */
    bool is_for_program;       /* which loads it next, with no person to edit the guess first */
    char *copies;              /* their folder */
} sample;

/* Goes by the dataset's "files" and "pipe_command". The sample borrows them, and `files`. The
 * caller frees it, even after a failure. */
sf_result sample_read(const sf_files *files, const json_t *dataset, sample *out, sf_error *error);
void sample_free(sample *self);

/* Reads the file again, and all of it. The caller checks `out` for errors. */
sf_result sample_read_whole(const sample *self, const file_sample *file, FILE *out,
                            sf_error *error);

static inline bool sample_is(const sample *self, const char *format)
{
    return self->format && strcmp(self->format, format) == 0;
}

/* Whether Arrow's libraries decode its format. */
static inline bool sample_needs_arrow(const sample *self)
{
    return self->format && !sample_is(self, "tfrecord");
}

static inline bool sample_is_columnar(const sample *self)
{
    return sample_needs_arrow(self) && !sample_is(self, "jsonl");
}
