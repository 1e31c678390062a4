/* The folders, and the prefixes of remote files, that confine what a user may load. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* "hdfs:..." or "afs:...". */
bool sf_is_hadoop(const char *path);

/* A Hadoop path, or "scheme:/...". */
bool sf_is_remote(const char *path);

/* Makes each of `written` a real path, relative to `directory`. Missing folders are left out. */
sf_result sf_roots_resolve(const char *directory, const sf_strings *written, sf_strings *roots,
                           sf_error *error);

bool sf_roots_allow_remote(const sf_strings *roots, const char *path);

/* Opens `path` with O_PATH; -1 if it is missing or outside the roots. The check is made on the
 * opened file, so no link or `..` escapes, even a link that is swapped in meanwhile. */
int sf_roots_open_path(const sf_strings *roots, const char *path);

/* Like sf_roots_open_path, then reopens that same file with `flags`. */
int sf_roots_open(const sf_strings *roots, const char *path, int flags);
