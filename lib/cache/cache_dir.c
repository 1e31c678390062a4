#include "cache/cache_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"
#include "base/text.h"
#include "base/vec.h"
#include "runtime/atomic_file.h"

enum {
    SPARE_FRACTION = 16 /* of the limit is freed as well, so that the folder is seldom listed */
};

typedef struct {
    char name[SF_CACHE_FILE_NAME_DIGITS + sizeof SF_CACHE_FILE_SUFFIX];
    struct timespec used;
    uint64_t bytes;
} listed_file;

typedef SF_VEC(listed_file) file_list;

const char *sf_cache_path(const char *folder, const uint64_t name[2], const char *suffix,
                          char path[SF_CACHE_PATH_BYTES])
{
    snprintf(path, SF_CACHE_PATH_BYTES, "%s/%016" PRIx64 "%016" PRIx64 "%s", folder, name[0],
             name[1], suffix);
    return path;
}

/* A file system without locks keeps nothing, and refuses nothing. */
static bool is_refused(int fd, int kind)
{
    return flock(fd, kind | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool sf_cache_pin(int fd)
{
    futimens(fd, NULL);
    return !is_refused(fd, LOCK_SH);
}

bool sf_cache_is_locked(int directory, const char *name)
{
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_locked = fd >= 0 && is_refused(fd, LOCK_EX);
    sf_close(&fd);
    return is_locked;
}

void sf_cache_remove(int fd, const char *path)
{
    struct stat opened, named;
    if (fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino)
        unlink(path);
}

void sf_cache_dir_init(sf_cache_dir *dir, const char *folder, uint64_t limit)
{
    *dir = (sf_cache_dir){.folder = folder, .limit = limit, .lock = PTHREAD_MUTEX_INITIALIZER};
    clock_gettime(CLOCK_REALTIME_COARSE, &dir->opened); /* the clock of files' times */
}

static int compare_times(struct timespec a, struct timespec b)
{
    int64_t ahead = a.tv_sec != b.tv_sec ? a.tv_sec - b.tv_sec : a.tv_nsec - b.tv_nsec;
    return (ahead > 0) - (ahead < 0);
}

static int compare_use(const void *a, const void *b)
{
    return compare_times(((const listed_file *)a)->used, ((const listed_file *)b)->used);
}

static bool is_ours(const char *name, const char *suffix)
{
    return strspn(name, SF_DIGITS "abcdef") == SF_CACHE_FILE_NAME_DIGITS &&
           strcmp(name + SF_CACHE_FILE_NAME_DIGITS, suffix) == 0;
}

/* Also sets `used`. The first listing leaves orphaned parts, so that a load which rebuilds one can
 * report it. False if memory ran out. */
static bool list_files(sf_cache_dir *dir, DIR *folder, file_list *files)
{
    dir->used = 0;
    for (const struct dirent *found; (found = readdir(folder));) {
        const char *name = found->d_name;
        bool is_complete = is_ours(name, SF_CACHE_FILE_SUFFIX) || is_ours(name, SF_INDEX_SUFFIX) ||
                           is_ours(name, SF_CACHED_FIT_SUFFIX),
             is_part = is_ours(name, SF_PART_SUFFIX);
        struct stat status;
        if ((!is_complete && !is_part) || fstatat(dirfd(folder), name, &status, 0) != 0)
            continue;
        if (is_part && dir->is_listed && sf_atomic_file_remove_orphan(dirfd(folder), name))
            continue;
        dir->used += (uint64_t)status.st_size;
        if (is_part)
            continue;
        listed_file file = {.used = status.st_mtim, .bytes = (uint64_t)status.st_size};
        memcpy(file.name, name, strlen(name) + 1);
        if (!sf_vec_push(files, file))
            return false;
    }
    return true;
}

static sf_result evict(sf_cache_dir *dir, uint64_t bytes, sf_error *error)
{
    DIR *folder = opendir(dir->folder);
    if (!folder)
        return sf_fail_errno(error, "cannot list it");
    file_list files = {0};
    dir->is_listed = list_files(dir, folder, &files);
    uint64_t wanted = dir->used + bytes > dir->limit ? bytes + dir->limit / SPARE_FRACTION : 0;
    if (files.count)
        qsort(files.at, files.count, sizeof *files.at, compare_use);
    for (size_t i = 0; i < files.count && dir->used + wanted > dir->limit; i++) {
        bool is_older_than_load = compare_times(files.at[i].used, dir->opened) < 0;
        if (is_older_than_load && !sf_cache_is_locked(dirfd(folder), files.at[i].name) &&
            unlinkat(dirfd(folder), files.at[i].name, 0) == 0)
            dir->used -= files.at[i].bytes;
    }
    free(files.at);
    closedir(folder);
    return dir->is_listed ? SF_OK : sf_fail_memory(error);
}

sf_result sf_cache_dir_reserve(sf_cache_dir *dir, uint64_t bytes, sf_error *error)
{
    sf_result result = SF_OK;
    pthread_mutex_lock(&dir->lock);
    if (!dir->is_full && !dir->is_listed)
        result = evict(dir, bytes, error);
    if (!dir->is_full && result == SF_OK && dir->used + bytes > dir->limit)
        result = evict(dir, bytes, error);
    if (result == SF_OK && (dir->is_full || dir->used + bytes > dir->limit))
        result = sf_fail(error, SF_LIMIT, "this load's files do not all fit in cache_limit (%s)",
                         sf_format_size(dir->limit).text);
    dir->is_full = result != SF_OK;
    dir->used += bytes;
    pthread_mutex_unlock(&dir->lock);
    return result;
}
