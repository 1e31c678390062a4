/* Detects that a file changed while it was being read. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* The state of an open file that is about to be read. False with errno on failure. */
bool sf_file_snapshot(int fd, struct stat *status);

/* Fails if the file has been written to since the snapshot `before`, so that what was read may mix
 * two versions. Deleting it, renaming it or renaming over it is no change. `path` is the name that
 * it was opened by. */
sf_result sf_file_check_unchanged(int fd, const char *path, const struct stat *before,
                                  sf_error *error);

/* The error that sf_file_check_unchanged gives. */
sf_result sf_fail_changed(sf_error *error);

/* Sleeps until the clock tick of the file's last write is over. Another write within that tick
 * would leave the file's times unchanged. */
void sf_file_await_next_tick(const struct stat *status);
