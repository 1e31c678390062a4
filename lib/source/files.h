/* From what users list to the files that it means. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

typedef struct {
    char *path;
    uint64_t bytes;
} sf_file;

typedef struct {
    SF_VEC(sf_file) list;
    uint64_t bytes;
    uint64_t signature; /* changes with any path, size or time */
} sf_files;

/* Each pattern is a file, a folder (all below it but dot files) or a glob, relative to
 * `directory`. Patterns keep their order, and each expands in byte order. */
sf_result sf_files_expand(const char *directory, char *const *patterns, size_t count,
                          sf_files *files, sf_error *error);
void sf_files_free(sf_files *files);
