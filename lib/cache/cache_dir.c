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
    char name[SF_ENTRY_NAME_DIGITS + sizeof SF_WHOLE_SUFFIX];
    struct timespec used;
    uint64_t bytes;
} shelved;

typedef SF_VEC(shelved) inventory;

void sf_shelf_init(sf_shelf *shelf, const char *folder, uint64_t limit)
{
    *shelf = (sf_shelf){folder, limit, .lock = PTHREAD_MUTEX_INITIALIZER};
    clock_gettime(CLOCK_REALTIME_COARSE, &shelf->opened); /* the clock of files' times */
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
    return strspn(name, SF_DIGITS "abcdef") == SF_ENTRY_NAME_DIGITS &&
           strcmp(name + SF_ENTRY_NAME_DIGITS, suffix) == 0;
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
static bool survey(sf_shelf *shelf, DIR *folder, inventory *entries)
{
    shelf->used = 0;
    for (const struct dirent *found; (found = readdir(folder));) {
        const char *name = found->d_name;
        bool is_whole = is_ours(name, SF_WHOLE_SUFFIX);
        struct stat status;
        if ((!is_whole && !is_ours(name, SF_PART_SUFFIX)) ||
            fstatat(dirfd(folder), name, &status, 0) != 0 ||
            (!is_whole && shelf->surveyed && remove_if_orphaned(dirfd(folder), name)))
            continue;
        shelved entry = {"", status.st_mtim, (uint64_t)status.st_size};
        shelf->used += entry.bytes;
        if (is_whole && !sf_vec_push(entries, (memcpy(entry.name, name, sizeof entry.name), entry)))
            return false;
    }
    return true;
}

static sf_result make_room(sf_shelf *shelf, uint64_t bytes, sf_error *error)
{
    DIR *folder = opendir(shelf->folder);
    if (!folder)
        return sf_fail_errno(error, "cannot list it");
    inventory entries = {0};
    shelf->surveyed = survey(shelf, folder, &entries);
    uint64_t wanted = shelf->used + bytes > shelf->limit ? bytes + shelf->limit / SPARE_SHARE : 0;
    if (entries.count)
        qsort(entries.at, entries.count, sizeof *entries.at, compare_use);
    for (size_t i = 0; i < entries.count && shelf->used + wanted > shelf->limit &&
                       compare_times(entries.at[i].used, shelf->opened) < 0;
         i++)
        if (unlinkat(dirfd(folder), entries.at[i].name, 0) == 0)
            shelf->used -= entries.at[i].bytes;
    free(entries.at);
    closedir(folder);
    return shelf->surveyed ? SF_OK : sf_fail_memory(error);
}

sf_result sf_shelf_reserve(sf_shelf *shelf, uint64_t bytes, sf_error *error)
{
    sf_result result = SF_OK;
    pthread_mutex_lock(&shelf->lock);
    if (!shelf->full && !shelf->surveyed)
        result = make_room(shelf, bytes, error);
    if (!shelf->full && result == SF_OK && shelf->used + bytes > shelf->limit)
        result = make_room(shelf, bytes, error);
    if (result == SF_OK && (shelf->full || shelf->used + bytes > shelf->limit))
        result = sf_fail(error, SF_LIMIT, "this load's files do not all fit in cache_limit (%s)",
                         sf_format_size(shelf->limit).text);
    shelf->full = result != SF_OK;
    shelf->used += bytes;
    pthread_mutex_unlock(&shelf->lock);
    return result;
}
