/* The files that a table has loaded or written, and so may replace without loss.
 *
 * A saved table is known by its size and checksum, so it may be moved, touched or put back from a
 * backup. A file of any other format is known by its inode and stamp. One thread at a time uses the
 * list. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#define SF_ROW_TABLE_MAGIC "SFTABLE"

typedef struct {
    uint64_t path, version; /* hashes; each path has one entry, for its latest file */
} sf_known_file;

typedef SF_VEC(sf_known_file) sf_known_files;

/* `fd` is open for reading. */
sf_result sf_known_files_add(sf_known_files *known, const char *path, int fd, sf_error *error);

/* Fails unless `path` leads to nothing, to an empty file, or to a known file. */
sf_result sf_known_files_check(const sf_known_files *known, const char *path, sf_error *error);
