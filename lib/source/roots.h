/* The folders, and the prefixes of remote files, that confine what a user may load. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* "hdfs:..." or "afs:...". */
bool sf_is_hadoop(const char *path);

/* Those, or "scheme:/...". */
bool sf_is_remote(const char *path);

/* Follows the links in each of `written`, relative to `directory`. One that is missing is left out.
 */
sf_result sf_roots_resolve(const char *directory, const sf_strings *written, sf_strings *roots,
                           sf_error *error);

bool sf_roots_hold_remote(const sf_strings *roots, const char *path);

/* Opens `path` as O_PATH, or gives -1 if it is missing or outside. What is judged is the file that
 * was reached, so no link or `..` gets out, even one that is swapped in meanwhile. */
int sf_roots_reach(const sf_strings *roots, const char *path);

/* The same, and opens that very file with `flags`. */
int sf_roots_open(const sf_strings *roots, const char *path, int flags);
