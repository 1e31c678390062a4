#include "table/known_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "source/files.h"

static uint64_t version_of(int fd, const struct stat *status)
{
    char magic[sizeof SF_ROW_TABLE_MAGIC];
    uint64_t checksum;
    off_t checksum_at = status->st_size - (off_t)sizeof checksum;
    if (pread(fd, magic, sizeof magic, 0) == sizeof magic &&
        memcmp(magic, SF_ROW_TABLE_MAGIC, sizeof magic) == 0 &&
        pread(fd, &checksum, sizeof checksum, checksum_at) == sizeof checksum)
        return XXH64(&checksum, sizeof checksum, (uint64_t)status->st_size);
    return XXH64(&status->st_ino, sizeof status->st_ino, sf_file_stamp(status));
}

sf_result sf_known_files_add(sf_known_files *known, const char *path, int fd, sf_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return sf_fail_errno(error, "cannot read %s", path);
    sf_known_file file = {.path = XXH64(path, strlen(path), 0), .version = version_of(fd, &status)};
    for (size_t i = 0; i < known->count; i++) {
        if (known->at[i].path == file.path) {
            known->at[i] = file;
            return SF_OK;
        }
    }
    return sf_vec_push(known, file) ? SF_OK : sf_fail_memory(error);
}

static sf_result check_open(const sf_known_files *known, const char *path, int fd, sf_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return sf_fail(error, SF_INVALID, "%s is not a regular file", path);
    uint64_t version = version_of(fd, &status);
    bool may_replace = status.st_size == 0;
    for (size_t i = 0; i < known->count; i++)
        may_replace |= known->at[i].version == version;
    if (may_replace)
        return SF_OK;
    return sf_fail(error, SF_DENIED,
                   "%s would be lost, and this table neither loaded nor wrote it: move it away to "
                   "save the table's rows there, or load it in their place",
                   path);
}

sf_result sf_known_files_check(const sf_known_files *known, const char *path, sf_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT ? SF_OK : sf_fail_errno(error, "cannot open %s", path);
    sf_result result = check_open(known, path, fd, error);
    close(fd);
    return result;
}
