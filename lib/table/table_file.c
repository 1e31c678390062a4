#include "table/table_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "source/changes.h"

static sf_result new_file(const char *path, sf_row_file **file, sf_error *error)
{
    *file = aligned_alloc(SF_CACHE_LINE, sizeof **file);
    if (!*file)
        return sf_fail_memory(error);
    **file = (sf_row_file){.path = path};
    XXH3_64bits_reset(&(*file)->checksum);
    return SF_OK;
}

/* Takes ownership of `fd`, even on failure. */
static sf_result open_stream(sf_row_file *self, int fd, const char *mode, sf_error *error)
{
    self->stream = fdopen(fd, mode);
    if (self->stream)
        return SF_OK;
    sf_atomic_file_discard(&self->output);
    close(fd);
    return sf_fail_memory(error);
}

sf_result sf_row_file_create(const char *path, sf_row_file **file, sf_error *error)
{
    SF_TRY(new_file(path, file, error));
    sf_atomic_file *output = &(*file)->output;
    const sf_atomic_file_options options = {.mode = 0666, .follow_links = true};
    int fd;
    sf_result result = sf_atomic_file_open(output, path, options, &fd);
    if (result == SF_PENDING)
        return sf_fail(error, SF_SYSTEM, "another save is writing %s", output->part);
    if (result != SF_OK)
        return sf_fail_errno(error, "cannot create %s", output->part);
    return open_stream(*file, fd, "w", error);
}

sf_result sf_row_file_open(const char *path, sf_row_file **file, sf_error *error)
{
    SF_TRY(new_file(path, file, error));
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        bool absent = errno == ENOENT;
        sf_error_set_errno(error, "cannot open %s", path);
        return error->result = absent ? SF_NOT_FOUND : SF_SYSTEM;
    }
    SF_TRY(open_stream(*file, fd, "r", error));
    if (!sf_file_snapshot(fd, &(*file)->opened) || !S_ISREG((*file)->opened.st_mode))
        return sf_fail(error, SF_DATA, "%s is not a regular file", path);
    return SF_OK;
}

sf_result sf_row_file_write(sf_row_file *self, const void *data, size_t bytes, sf_error *error)
{
    XXH3_64bits_update(&self->checksum, data, bytes);
    if (fwrite(data, 1, bytes, self->stream) != bytes)
        return sf_fail_errno(error, "cannot write %s", self->output.part);
    return SF_OK;
}

sf_result sf_row_file_read(sf_row_file *self, void *data, size_t bytes, sf_error *error)
{
    if (fread(data, 1, bytes, self->stream) != bytes)
        return ferror(self->stream) ? sf_fail_errno(error, "cannot read %s", self->path)
                                    : sf_fail(error, SF_DATA, "%s is cut short", self->path);
    XXH3_64bits_update(&self->checksum, data, bytes);
    return SF_OK;
}

void sf_row_file_close(sf_row_file *self)
{
    if (self && self->stream) {
        sf_atomic_file_discard(&self->output);
        fclose(self->stream);
    }
    free(self);
}
