#include "stream/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/file_io.h"
#include "base/socket.h"

#define MAX_STRINGS (2 * PATH_MAX)

static uint64_t checksum_of(const sf_journal_header *header)
{
    return XXH3_64bits(header, offsetof(sf_journal_header, checksum));
}

static sf_result write_synced(int fd, const void *data, size_t bytes, uint64_t at, sf_error *error)
{
    SF_TRY(sf_write_at(fd, data, bytes, at, error));
    return fdatasync(fd) == 0 ? SF_OK : sf_fail_errno(error, "cannot write");
}

static sf_result write_header(sf_journal *self, sf_journal_header header, sf_error *error)
{
    header.checksum = checksum_of(&header);
    return write_synced(self->fd, &header, sizeof header, 0, error);
}

static sf_result create(sf_journal *self, const char *path, sf_error *error)
{
    sf_journal_header header = {
        .magic = SF_JOURNAL_MAGIC, .version = SF_JOURNAL_VERSION, .bytes = sizeof header};
    char copy[PATH_MAX];
    if (getrandom(&header.id, sizeof header.id, 0) != sizeof header.id)
        return sf_fail_errno(error, "cannot draw an id");
    SF_TRY(write_header(self, header, error));
    snprintf(copy, sizeof copy, "%s", path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fsync(folder);
    sf_close(&folder);
    return SF_OK;
}

sf_result sf_journal_open(sf_journal *self, const char *path, const char *directory,
                          sf_error *error)
{
    *self = (sf_journal){.fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, DEFFILEMODE),
                         .directory = directory,
                         .read = sizeof self->header};
    if (self->fd < 0)
        return sf_fail_errno(error, "cannot open it");
    sf_journal_lock(self);
    sf_result result = lseek(self->fd, 0, SEEK_END) == 0 ? create(self, path, error) : SF_OK;
    sf_journal_unlock(self);
    return result;
}

void sf_journal_close(sf_journal *self)
{
    sf_close(&self->fd);
    free(self->added.at);
}

void sf_journal_lock(sf_journal *self)
{
    while (flock(self->fd, LOCK_EX) != 0 && errno == EINTR)
        continue;
}

void sf_journal_unlock(sf_journal *self)
{
    flock(self->fd, LOCK_UN);
    self->added.count = 0;
}

/* ---- Reading ---- */

static sf_result read_header(sf_journal *self, sf_error *error)
{
    sf_journal_header header;
    if (!sf_read_at(self->fd, &header, sizeof header, 0) ||
        memcmp(header.magic, SF_JOURNAL_MAGIC, sizeof header.magic) != 0)
        return sf_fail(error, SF_DATA, "it is not a journal");
    if (header.version != SF_JOURNAL_VERSION)
        return sf_fail(error, SF_DATA, "it is of another version of slotfeed");
    if (header.checksum != checksum_of(&header))
        return sf_fail(error, SF_DATA, "its header is damaged");
    if (header.bytes < self->read || (self->header.bytes && header.id != self->header.id))
        return sf_fail(error, SF_DATA, "another journal has been written over it");
    self->header = header;
    return SF_OK;
}

static bool is_string(const char *text, size_t bytes)
{
    return bytes && strnlen(text, bytes) == bytes - 1;
}

static sf_result read_record(sf_journal *self, sf_journal_visitor *visitor, void *context,
                             sf_error *error)
{
    struct {
        sf_journal_record record;
        char strings[MAX_STRINGS];
    } stored;
    const sf_journal_record *record = &stored.record;
    bool is_sound = sf_read_at(self->fd, &stored.record, sizeof *record, self->read);
    uint64_t strings = is_sound ? (uint64_t)record->path_bytes + record->version_bytes : 0;
    uint64_t bytes = sizeof *record + strings;
    if (!is_sound || strings > MAX_STRINGS || bytes > self->header.bytes - self->read ||
        !sf_read_at(self->fd, stored.strings, strings, self->read + sizeof *record) ||
        XXH3_64bits_withSeed((char *)&stored + sizeof(uint64_t), bytes - sizeof(uint64_t),
                             self->read) != record->checksum ||
        !is_string(stored.strings, record->path_bytes) ||
        (record->version_bytes &&
         !is_string(stored.strings + record->path_bytes, record->version_bytes)))
        return sf_fail(error, SF_DATA, "it is damaged or cut off");
    char path[PATH_MAX + MAX_STRINGS + 1];
    bool is_whole = record->version_bytes || stored.strings[0] == '/';
    snprintf(path, sizeof path, "%s%s%s", is_whole ? "" : self->directory, is_whole ? "" : "/",
             stored.strings);
    sf_file file = {.path = path,
                    .version = record->version_bytes ? stored.strings + record->path_bytes : NULL,
                    .remote = record->version_bytes,
                    .bytes = record->bytes,
                    .stamp = record->digest};
    SF_TRY(visitor(context, &file, error));
    self->read += bytes;
    return SF_OK;
}

sf_result sf_journal_read(sf_journal *self, sf_journal_visitor *visitor, void *context,
                          sf_error *error)
{
    SF_TRY(read_header(self, error));
    while (self->read < self->header.bytes)
        SF_TRY(read_record(self, visitor, context, error));
    return SF_OK;
}

/* ---- Adding ---- */

bool sf_journal_add(sf_journal *self, const sf_file *file)
{
    size_t prefix = strlen(self->directory);
    bool is_below = !file->remote && strncmp(file->path, self->directory, prefix) == 0 &&
                    file->path[prefix] == '/' && file->path[prefix + 1] != '/';
    const char *path = file->path + (is_below ? prefix + 1 : 0);
    sf_journal_record record = {.bytes = file->bytes,
                                .digest = file->stamp,
                                .path_bytes = (uint32_t)strlen(path) + 1,
                                .version_bytes =
                                    file->version ? (uint32_t)strlen(file->version) + 1 : 0};
    size_t bytes = sizeof record + record.path_bytes + record.version_bytes;
    if (bytes > sizeof record + MAX_STRINGS || !sf_vec_reserve(&self->added, bytes))
        return false;
    char *start = self->added.at + self->added.count;
    char *end = mempcpy(mempcpy(start, &record, sizeof record), path, record.path_bytes);
    if (file->version)
        memcpy(end, file->version, record.version_bytes);
    record.checksum = XXH3_64bits_withSeed(start + sizeof(uint64_t), bytes - sizeof(uint64_t),
                                           self->header.bytes + self->added.count);
    memcpy(start, &record, sizeof record);
    self->added.count += bytes;
    return true;
}

sf_result sf_journal_commit(sf_journal *self, sf_error *error)
{
    sf_journal_header header = self->header;
    if (!self->added.count)
        return SF_OK;
    SF_TRY(write_synced(self->fd, self->added.at, self->added.count, header.bytes, error));
    header.bytes += self->added.count;
    self->added.count = 0;
    return write_header(self, header, error);
}
