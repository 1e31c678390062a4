/* A cache's folder, kept below its limit by LRU eviction. Other loads and daemons may share the
 * folder, so one load's count of its bytes is an estimate, corrected whenever room seems short.
 *
 * A cache file is NAME.blocks, whose mtime is the time of its last use. It is written as NAME.part
 * (see runtime/atomic_file.h). A pass on disk adds NAME.index and NAME.fit, and pins what it uses
 * with a shared flock, which dies with its daemon. Nothing else in the folder is touched. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <time.h>

#include "base/error.h"

#define SF_CACHE_FILE_NAME_DIGITS 32
#define SF_CACHE_FILE_SUFFIX ".blocks"
#define SF_INDEX_SUFFIX ".index"
#define SF_CACHED_FIT_SUFFIX ".fit"
#define SF_CACHE_PATH_BYTES (PATH_MAX + SF_CACHE_FILE_NAME_DIGITS + sizeof SF_CACHE_FILE_SUFFIX)

/* Returns `path`. */
const char *sf_cache_path(const char *folder, const uint64_t name[2], const char *suffix,
                          char path[SF_CACHE_PATH_BYTES]);

/* Keeps an open file from eviction until it is closed, and counts as a use. False if its writer, or
 * an eviction, has it for the moment. */
bool sf_cache_pin(int fd);

/* Whether some process has pinned the file, or is writing it. */
bool sf_cache_is_locked(int directory, const char *name);

/* Removes the path if it still leads to the open file. */
void sf_cache_remove(int fd, const char *path);

typedef struct {
    const char *folder;
    uint64_t limit;
    struct timespec opened;
    pthread_mutex_t lock;
    bool is_listed, is_full;
    uint64_t used;
} sf_cache_dir;

void sf_cache_dir_init(sf_cache_dir *dir, const char *folder, uint64_t limit);

/* Thread-safe. Evicts the least recently used files, but none that is pinned, or has been used
 * since sf_cache_dir_init: else inputs that together pass the limit would each evict the next one
 * to be read. After one failure, every call fails. */
sf_result sf_cache_dir_reserve(sf_cache_dir *dir, uint64_t bytes, sf_error *error);
