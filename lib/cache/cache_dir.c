#include "cache/cache_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"
#include "base/text.h"
#include "base/vec.h"

enum {
    SPARE_SHARE = 16 /* of the limit is freed as well, so that the folder is seldom listed */
};

typedef struct {
    char name[SF_CACHE_FILE_NAME_DIGITS + sizeof SF_WHOLE_SUFFIX];
    struct timespec used;
    uint64_t bytes;
} shelved;

typedef SF_VEC(shelved) inventory;

void sf_cache_dir_init(sf_cache_dir *cache_dir, const char *folder, uint64_t limit)
{
    *cache_dir = (sf_cache_dir){folder, limit, .lock = PTHREAD_MUTEX_INITIALIZER};
    clock_gettime(CLOCK_REALTIME_COARSE, &cache_dir->opened); /* the clock of files' times */
}

bool sf_part_claim(int fd, int folder, const char *path)
{
    struct stat held, named;
    return flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &held) == 0 &&
           fstatat(folder, path, &named, 0) == 0 && held.st_ino == named.st_ino;
}

static int compare_times(struct timespec a, struct timespec b)
{
    int64_t ahead = a.tv_sec != b.tv_sec ? a.tv_sec - b.tv_sec : a.tv_nsec - b.tv_nsec;
    return (ahead > 0) - (ahead < 0);
}

static int compare_use(const void *a, const void *b)
{
    return compare_times(((const shelved *)a)->used, ((const shelved *)b)->used);
}

static bool is_ours(const char *name, const char *suffix)
{
    return strspn(name, SF_DIGITS "abcdef") == SF_CACHE_FILE_NAME_DIGITS &&
           strcmp(name + SF_CACHE_FILE_NAME_DIGITS, suffix) == 0;
}

static bool remove_if_orphaned(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    bool removed = fd >= 0 && sf_part_claim(fd, folder, name) && unlinkat(folder, name, 0) == 0;
    sf_close(&fd);
    return removed;
}

/* Sets `used`. Orphans stay the first time, to be noticed by whoever wants them. False if memory
 * ran out. */
static bool survey(sf_cache_dir *cache_dir, DIR *folder, inventory *entries)
{
    cache_dir->used = 0;
    for (const struct dirent *found; (found = readdir(folder));) {
        const char *name = found->d_name;
        bool is_whole = is_ours(name, SF_WHOLE_SUFFIX);
        struct stat status;
        if ((!is_whole && !is_ours(name, SF_PART_SUFFIX)) ||
            fstatat(dirfd(folder), name, &status, 0) != 0 ||
            (!is_whole && cache_dir->surveyed && remove_if_orphaned(dirfd(folder), name)))
            continue;
        shelved entry = {"", status.st_mtim, (uint64_t)status.st_size};
        cache_dir->used += entry.bytes;
        if (is_whole && !sf_vec_push(entries, (memcpy(entry.name, name, sizeof entry.name), entry)))
            return false;
    }
    return true;
}

static sf_result make_room(sf_cache_dir *cache_dir, uint64_t bytes, sf_error *error)
{
    DIR *folder = opendir(cache_dir->folder);
    if (!folder)
        return sf_fail_errno(error, "cannot list it");
    inventory entries = {0};
    cache_dir->surveyed = survey(cache_dir, folder, &entries);
    uint64_t wanted =
        cache_dir->used + bytes > cache_dir->limit ? bytes + cache_dir->limit / SPARE_SHARE : 0;
    if (entries.count)
        qsort(entries.at, entries.count, sizeof *entries.at, compare_use);
    for (size_t i = 0; i < entries.count && cache_dir->used + wanted > cache_dir->limit &&
                       compare_times(entries.at[i].used, cache_dir->opened) < 0;
         i++)
        if (unlinkat(dirfd(folder), entries.at[i].name, 0) == 0)
            cache_dir->used -= entries.at[i].bytes;
    free(entries.at);
    closedir(folder);
    return cache_dir->surveyed ? SF_OK : sf_fail_memory(error);
}

sf_result sf_cache_dir_reserve(sf_cache_dir *cache_dir, uint64_t bytes, sf_error *error)
{
    sf_result result = SF_OK;
    pthread_mutex_lock(&cache_dir->lock);
    if (!cache_dir->full && !cache_dir->surveyed)
        result = make_room(cache_dir, bytes, error);
    if (!cache_dir->full && result == SF_OK && cache_dir->used + bytes > cache_dir->limit)
        result = make_room(cache_dir, bytes, error);
    if (result == SF_OK && (cache_dir->full || cache_dir->used + bytes > cache_dir->limit))
        result = sf_fail(error, SF_LIMIT, "this load's files do not all fit in cache_limit (%s)",
                         sf_format_size(cache_dir->limit).text);
    cache_dir->full = result != SF_OK;
    cache_dir->used += bytes;
    pthread_mutex_unlock(&cache_dir->lock);
    return result;
}
