#include "base/file_io.h"

#include <unistd.h>

bool sf_read_at(int fd, void *into, size_t bytes, uint64_t at)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, (char *)into + done, bytes - done, (off_t)(at + done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

sf_result sf_write_at(int fd, const void *data, size_t bytes, uint64_t at, sf_error *error)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t put = pwrite(fd, (const char *)data + done, bytes - done, (off_t)(at + done));
        if (put < 0)
            return sf_fail_errno(error, "cannot write");
        done += (size_t)put;
    }
    return SF_OK;
}
