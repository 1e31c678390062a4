/* A cache's folder, kept below its limit by LRU eviction. Other loads and daemons may share the
 * folder, so one load's count of its bytes is an estimate, corrected whenever room seems short.
 *
 * A cache file is NAME.blocks, whose mtime is the time of its last use. It is written as NAME.part
 * (see runtime/atomic_file.h). Nothing else in the folder is touched. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "base/error.h"

#define SF_CACHE_FILE_NAME_DIGITS 32
#define SF_CACHE_FILE_SUFFIX ".blocks"

typedef struct {
    const char *folder;
    uint64_t limit;
    struct timespec opened;
    pthread_mutex_t lock;
    bool is_listed, is_full;
    uint64_t used;
} sf_cache_dir;

void sf_cache_dir_init(sf_cache_dir *dir, const char *folder, uint64_t limit);

/* Thread-safe. Evicts the least recently used files, but none used since sf_cache_dir_init: else
 * inputs that together pass the limit would each evict the next one to be read. After one failure,
 * every call fails. */
sf_result sf_cache_dir_reserve(sf_cache_dir *dir, uint64_t bytes, sf_error *error);
