/* Replaces a file atomically: the writer fills a temporary ".part" file and renames it into place.
 * An flock on the part, which dies with its writer, keeps other writers out. A crash leaves the old
 * file and an unlocked part, an orphan, which the next writer empties and reuses.
 *
 * Nothing here allocates. Failures set errno, and the caller words the error. For a replacement
 * that survives a power cut: fsync the descriptor, commit, then sf_atomic_file_sync_directory. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

#define SF_PART_SUFFIX ".part"

typedef struct {
    const char *part;  /* in the target's file system; NULL for the target's path + ".part" */
    mode_t mode;       /* of a new part, before the umask */
    bool follow_links; /* replace the file that a link leads to, even a missing one, not the link */
} sf_atomic_file_options;

/* All zeros is one that holds nothing. */
typedef struct {
    char target[PATH_MAX], part[PATH_MAX];
    bool owns_part;    /* from a successful open until the commit or discard */
    bool found_orphan; /* a dead writer had left some bytes in the part */
} sf_atomic_file;

/* Creates, locks and empties the part, and gives its descriptor, or -1 on failure. The caller
 * closes `*fd`, which drops the lock, only after the commit or discard.
 * SF_PENDING if another writer has the part; SF_SYSTEM with errno on any other failure. */
sf_result sf_atomic_file_open(sf_atomic_file *file, const char *path,
                              sf_atomic_file_options options, int *fd);

/* Renames the part over the target. After a failure the part is still to be discarded. */
bool sf_atomic_file_commit(sf_atomic_file *file);

/* Makes the rename durable. */
bool sf_atomic_file_sync_directory(const sf_atomic_file *file);

/* Removes the part. It does nothing after a commit or a failed open. */
void sf_atomic_file_discard(sf_atomic_file *file);

/* Removes the part `name` of an open directory unless its writer is alive. True if it did. */
bool sf_atomic_file_remove_orphan(int directory, const char *name);

/* All of that for bytes that are at hand, durably and through links, with an error in words. */
sf_result sf_atomic_file_replace(const char *path, const void *data, size_t bytes, sf_error *error);
