#include "source/changes.h"

#include <time.h>

#include "base/clock.h"

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

void sf_file_await_next_tick(const struct stat *status)
{
    struct timespec now, tick;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    int64_t age = (now.tv_sec - status->st_ctim.tv_sec) * (int64_t)SF_SECOND + now.tv_nsec -
                  status->st_ctim.tv_nsec;
    if (age <= 0 && clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0 && age > -tick.tv_nsec)
        nanosleep(&(struct timespec){.tv_nsec = 2 * tick.tv_nsec}, NULL);
}

bool sf_file_snapshot(int fd, struct stat *status)
{
    if (fstat(fd, status) != 0)
        return false;
    sf_file_await_next_tick(status);
    return true;
}

/* A writer can restore the mtime, as `rsync --inplace` does, but not the ctime. The ctime also
 * moves with the file's links, name and permissions, and those changes are harmless. */
static bool was_written_with_old_mtime(const char *path, const struct stat *before,
                                       const struct stat *now)
{
    struct stat named;
    return !is_same_time(now->st_ctim, before->st_ctim) && now->st_nlink == before->st_nlink &&
           now->st_mode == before->st_mode && now->st_uid == before->st_uid &&
           now->st_gid == before->st_gid && stat(path, &named) == 0 && named.st_ino == now->st_ino;
}

sf_result sf_file_check_unchanged(int fd, const char *path, const struct stat *before,
                                  sf_error *error)
{
    struct stat now;
    if (fstat(fd, &now) != 0)
        return sf_fail_errno(error, "cannot read");
    if (now.st_size == before->st_size && is_same_time(now.st_mtim, before->st_mtim) &&
        !was_written_with_old_mtime(path, before, &now))
        return SF_OK;
    return sf_fail_changed(error);
}

sf_result sf_fail_changed(sf_error *error)
{
    return sf_fail(error, SF_DATA,
                   "the file changed while it was being read; write a new file and rename it");
}
