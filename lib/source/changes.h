/* Whether a file changed while it was being read. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* The state of an open file that is about to be read. False with errno on failure. */
bool sf_file_snapshot(int fd, struct stat *status);

/* The one check that what has been read is all of one version: it fails if the file has been
 * written to since `before`, a snapshot. Deleting or renaming it, or renaming over it, is no
 * change. `path` is the one that it was opened by. */
sf_result sf_file_check_unchanged(int fd, const char *path, const struct stat *before,
                                  sf_error *error);

/* Its failure. */
sf_result sf_fail_changed(sf_error *error);

/* A write in the clock tick of the last one would leave the file's times as they are, so this
 * sleeps until that tick is over. */
void sf_file_await_next_tick(const struct stat *status);
