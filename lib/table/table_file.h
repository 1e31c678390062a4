/* The byte stream of a table's file, in either format, with a running checksum. A new file is
 * written as PATH.part and renamed; a symbolic link is followed, and stays a link. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/atomic_file.h"

typedef struct sf_row_file {
    XXH3_state_t checksum; /* of all that has been read or written */
    const char *path;      /* borrowed */
    FILE *stream;
    struct stat opened;    /* when reading */
    sf_atomic_file output; /* when writing */
} sf_row_file;

/* Close `*file` even if these fail. Opening a missing file gives SF_NOT_FOUND. */
sf_result sf_row_file_create(const char *path, sf_row_file **file, sf_error *error);
sf_result sf_row_file_open(const char *path, sf_row_file **file, sf_error *error);

sf_result sf_row_file_write(sf_row_file *file, const void *data, size_t bytes, sf_error *error);
sf_result sf_row_file_read(sf_row_file *file, void *data, size_t bytes, sf_error *error);

/* Removes a part that was not renamed. `file` may be NULL. */
void sf_row_file_close(sf_row_file *file);
