#include "runtime/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"

enum {
    MAX_LINKS = 40 /* as the kernel follows */
};

/* Writes `text` at `offset` of a path. */
static bool put_path(char path[PATH_MAX], size_t offset, const char *text)
{
    if ((size_t)snprintf(path + offset, PATH_MAX - offset, "%s", text) < PATH_MAX - offset)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static bool follow_links(char path[PATH_MAX])
{
    char target[PATH_MAX];
    for (int links = 0; links < MAX_LINKS; links++) {
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            break;
        target[length] = '\0';
        const char *slash = target[0] == '/' ? NULL : strrchr(path, '/');
        if (!put_path(path, slash ? (size_t)(slash + 1 - path) : 0, target))
            return false;
    }
    return true;
}

static bool set_paths(sf_atomic_file *file, const char *path, sf_atomic_file_options options)
{
    if (!put_path(file->target, 0, path) || (options.follow_links && !follow_links(file->target)))
        return false;
    if (options.part)
        return put_path(file->part, 0, options.part);
    return put_path(file->part, 0, file->target) &&
           put_path(file->part, strlen(file->part), SF_PART_SUFFIX);
}

/* Between our open and our flock, the last writer may have renamed or removed the file. The lock
 * would then be on a finished file, so the inode must still be the one that has this name. */
static bool lock_part(int fd, int directory, const char *name, struct stat *locked)
{
    struct stat named;
    return flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, locked) == 0 &&
           fstatat(directory, name, &named, 0) == 0 && locked->st_ino == named.st_ino;
}

sf_result sf_atomic_file_open(sf_atomic_file *file, const char *path,
                              sf_atomic_file_options options, int *fd)
{
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    struct stat status;
    file->owns_part = false;
    *fd = set_paths(file, path, options) ? open(file->part, flags, options.mode) : -1;
    if (*fd < 0)
        return SF_SYSTEM;
    if (!lock_part(*fd, AT_FDCWD, file->part, &status)) {
        sf_close(fd);
        return SF_PENDING;
    }
    file->owns_part = true;
    file->found_orphan = status.st_size > 0;
    /* An empty file is not truncated, since ext4 would then flush it when it is closed. */
    if ((S_ISREG(status.st_mode) && !file->found_orphan) || ftruncate(*fd, 0) == 0)
        return SF_OK;
    int reason = errno;
    sf_atomic_file_discard(file);
    sf_close(fd);
    errno = reason;
    return SF_SYSTEM;
}

bool sf_atomic_file_commit(sf_atomic_file *file)
{
    if (rename(file->part, file->target) != 0)
        return false;
    file->owns_part = false;
    return true;
}

bool sf_atomic_file_sync_directory(const sf_atomic_file *file)
{
    char path[PATH_MAX];
    memcpy(path, file->target, sizeof path);
    int directory = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = directory >= 0 && fsync(directory) == 0;
    int reason = errno;
    sf_close(&directory);
    errno = reason;
    return synced;
}

void sf_atomic_file_discard(sf_atomic_file *file)
{
    if (file->owns_part)
        unlink(file->part);
    file->owns_part = false;
}

bool sf_atomic_file_remove_orphan(int directory, const char *name)
{
    struct stat status;
    int fd = openat(directory, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    bool removed =
        fd >= 0 && lock_part(fd, directory, name, &status) && unlinkat(directory, name, 0) == 0;
    sf_close(&fd);
    return removed;
}

static bool write_all(int fd, const char *data, size_t bytes)
{
    ssize_t written = 0;
    for (size_t done = 0; written >= 0 && done < bytes; done += (size_t)written)
        written = write(fd, data + done, bytes - done);
    return written >= 0 && fsync(fd) == 0;
}

sf_result sf_atomic_file_replace(const char *path, const void *data, size_t bytes, sf_error *error)
{
    sf_atomic_file file = {0};
    int fd;
    sf_result result = sf_atomic_file_open(
        &file, path, (sf_atomic_file_options){.mode = 0666, .follow_links = true}, &fd);
    if (result == SF_PENDING)
        return sf_fail(error, SF_PENDING, "another process is writing it");
    if (result != SF_OK || !write_all(fd, data, bytes) || !sf_atomic_file_commit(&file) ||
        !sf_atomic_file_sync_directory(&file))
        result = sf_fail_errno(error, "cannot write it");
    sf_atomic_file_discard(&file);
    if (fd >= 0)
        close(fd);
    return result;
}
