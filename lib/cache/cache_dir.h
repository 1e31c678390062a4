/* A cache's folder, and the room that is left in it. Other loads and daemons may share the folder,
 * so one load's account is an estimate, which it puts right whenever it seems to be out of room.
 *
 * An entry is NAME.blocks, whose time is that of its last use. It is written as NAME.part under a
 * lock that dies with the writer, and renamed. Nothing else in the folder is touched. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "base/error.h"

#define SF_CACHE_FILE_NAME_DIGITS 32
#define SF_WHOLE_SUFFIX ".blocks"
#define SF_PART_SUFFIX ".part"

typedef struct {
    const char *folder;
    uint64_t limit;
    struct timespec opened;
    pthread_mutex_t lock;
    bool surveyed, full;
    uint64_t used;
} sf_cache_dir;

void sf_cache_dir_init(sf_cache_dir *cache_dir, const char *folder, uint64_t limit);

/* Thread-safe. It removes the entries that were used longest ago, but none used since the shelf was
 * opened: or files that together pass the limit would each evict the next one to be read. Once it
 * has failed, it always does. */
sf_result sf_cache_dir_reserve(sf_cache_dir *cache_dir, uint64_t bytes, sf_error *error);

/* Takes the lock of an open part. False if its writer lives, or it is no longer at `path`. */
bool sf_part_claim(int fd, int folder, const char *path);
