#include "rows/table_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"

static sf_table_file *new_file(sf_operation *operation)
{
    sf_table_file *self = operation->file = aligned_alloc(SF_CACHE_LINE, sizeof *self);
    if (self) {
        *self = (sf_table_file){.path = operation->path};
        XXH3_64bits_reset(&self->checksum);
    }
    return self;
}

static sf_result take_over(sf_table_file *self, int fd, const char *mode, sf_error *error)
{
    if ((self->stream = fdopen(fd, mode)))
        return SF_OK;
    close(fd);
    return sf_fail_memory(error);
}

/* What a killed save left is written over; the lock tells that from a save that is under way. */
sf_result sf_table_file_create(sf_operation *operation, sf_error *error)
{
    sf_table_file *self = new_file(operation);
    char *part;
    if (!self || asprintf(&part, "%s.part", self->path) < 0)
        return sf_fail_memory(error);
    int fd = open(part, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0 || ftruncate(fd, 0) != 0) {
        sf_error_set_errno(error, fd < 0 ? "cannot create %s" : "another save is writing %s", part);
        sf_close(&fd);
        free(part);
        return SF_SYSTEM;
    }
    self->part = part;
    return take_over(self, fd, "w", error);
}

sf_result sf_table_file_open(sf_operation *operation, sf_error *error)
{
    sf_table_file *self = new_file(operation);
    if (!self || !(self->loaded = sf_table_new((*operation->table)->pool, operation->spec)) ||
        !sf_vec_reserve(&self->row, self->loaded->row_bytes))
        return sf_fail_memory(error);
    int fd = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        bool absent = errno == ENOENT;
        sf_error_set_errno(error, "cannot open %s", self->path);
        return error->result = absent ? SF_NOT_FOUND : SF_SYSTEM;
    }
    SF_TRY(take_over(self, fd, "r", error));
    struct stat facts;
    if (fstat(fd, &facts) != 0 || !S_ISREG(facts.st_mode))
        return sf_fail(error, SF_DATA, "%s is not a regular file", self->path);
    self->bytes = (uint64_t)facts.st_size;
    return SF_OK;
}

sf_result sf_table_file_write(sf_table_file *self, const void *data, size_t bytes, sf_error *error)
{
    XXH3_64bits_update(&self->checksum, data, bytes);
    if (fwrite(data, 1, bytes, self->stream) != bytes)
        return sf_fail_errno(error, "cannot write %s", self->part);
    return SF_OK;
}

sf_result sf_table_file_read(sf_table_file *self, void *data, size_t bytes, sf_error *error)
{
    if (fread(data, 1, bytes, self->stream) != bytes)
        return ferror(self->stream) ? sf_fail_errno(error, "cannot read %s", self->path)
                                    : sf_fail(error, SF_DATA, "%s is cut short", self->path);
    XXH3_64bits_update(&self->checksum, data, bytes);
    return SF_OK;
}

size_t sf_slices_of_file(void *context)
{
    return sf_ceil_div(((sf_operation *)context)->file->rows, SF_SLICE_KEYS);
}

sf_result sf_table_file_publish(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_table_file *self = ((sf_operation *)context)->file;
    if (fflush(self->stream) != 0 || fsync(fileno(self->stream)) != 0)
        return sf_fail_errno(error, "cannot write %s", self->part);
    if (rename(self->part, self->path) != 0)
        return sf_fail_errno(error, "cannot replace %s", self->path);
    int folder = open(dirname(self->part), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    sf_result result = folder >= 0 && fsync(folder) == 0
                           ? SF_OK
                           : sf_fail_errno(error, "cannot flush the folder of %s", self->path);
    sf_close(&folder);
    free(self->part);
    self->part = NULL;
    return result;
}

sf_result sf_table_file_adopt(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_table *old = *self->table;
    *self->table = self->file->loaded;
    self->file->loaded = old;
    return SF_OK;
}

void sf_table_file_close(sf_table_file *self)
{
    if (!self)
        return;
    if (self->part)
        unlink(self->part);
    if (self->stream)
        fclose(self->stream);
    sf_table_free(self->loaded);
    free(self->part);
    free(self->row.at);
    free(self);
}
