#include "table/table_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/socket.h"
#include "cache/cache_dir.h"
#include "source/changes.h"

enum {
    MOST_LINKS = 40 /* as the kernel follows */
};

bool sf_row_table_file_is_own(const sf_operation *operation)
{
    struct stat own, named;
    if (!operation->own_path)
        return false;
    return strcmp(operation->own_path, operation->path) == 0 ||
           (stat(operation->own_path, &own) == 0 && stat(operation->path, &named) == 0 &&
            own.st_dev == named.st_dev && own.st_ino == named.st_ino);
}

static sf_row_table_file *new_file(sf_operation *operation)
{
    sf_row_table_file *self = operation->file = aligned_alloc(SF_CACHE_LINE, sizeof *self);
    if (self) {
        *self = (sf_row_table_file){.path = operation->path};
        XXH3_64bits_reset(&self->checksum);
    }
    return self;
}

static sf_result take_over(sf_row_table_file *self, int fd, const char *mode, sf_error *error)
{
    if ((self->stream = fdopen(fd, mode)))
        return SF_OK;
    close(fd);
    return sf_fail_memory(error);
}

/* Unlike realpath, it also follows a link to a file that is yet to be made. NULL if memory ran out.
 */
static char *follow_links(const char *path)
{
    char *at = strdup(path), target[PATH_MAX];
    for (int links = 0; at && links < MOST_LINKS; links++) {
        ssize_t length = readlink(at, target, sizeof target - 1);
        if (length < 0)
            break;
        target[length] = '\0';
        char *link = at;
        if (target[0] == '/')
            at = strdup(target);
        else if (asprintf(&at, "%s/%s", dirname(link), target) < 0)
            at = NULL;
        free(link);
    }
    return at;
}

static sf_result claim_part(const char *part, int *fd, sf_error *error)
{
    if ((*fd = open(part, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666)) < 0)
        return sf_fail_errno(error, "cannot create %s", part);
    if (sf_part_claim(*fd, AT_FDCWD, part))
        return SF_OK;
    sf_close(fd);
    return sf_fail(error, SF_SYSTEM, "another save is writing %s", part);
}

/* A caller who names a path means to replace what is there, but never with nothing. */
static sf_result check_replaceable(const sf_operation *operation, const char *path, sf_error *error)
{
    if (operation->file->rows && !sf_row_table_file_is_own(operation))
        return SF_OK;
    return sf_known_files_check(operation->known, path, error);
}

/* What a killed save left is written over; the lock tells that from a save that is under way. */
sf_result sf_row_table_file_create(sf_operation *operation, sf_error *error)
{
    sf_row_table_file *self = new_file(operation);
    char *part;
    int fd;
    if (!self || !(self->target = follow_links(self->path)) ||
        asprintf(&part, "%s" SF_PART_SUFFIX, self->target) < 0)
        return sf_fail_memory(error);
    if (claim_part(part, &fd, error) != SF_OK || take_over(self, fd, "w", error) != SF_OK) {
        free(part);
        return error->result;
    }
    self->part = part;
    self->rows = operation->snapshot.rows;
    SF_TRY(check_replaceable(operation, self->path, error));
    return ftruncate(fd, 0) == 0 ? SF_OK : sf_fail_errno(error, "cannot write %s", part);
}

sf_result sf_row_table_file_open(sf_operation *operation, sf_error *error)
{
    sf_row_table_file *self = new_file(operation);
    if (!self || !(self->loaded = sf_row_table_new((*operation->table)->pool, operation->spec)) ||
        !sf_vec_reserve(&self->row, self->loaded->row_bytes))
        return sf_fail_memory(error);
    int fd = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        bool absent = errno == ENOENT;
        sf_error_set_errno(error, "cannot open %s", self->path);
        return error->result = absent ? SF_NOT_FOUND : SF_SYSTEM;
    }
    SF_TRY(take_over(self, fd, "r", error));
    if (!sf_file_snapshot(fd, &self->opened) || !S_ISREG(self->opened.st_mode))
        return sf_fail(error, SF_DATA, "%s is not a regular file", self->path);
    self->bytes = (uint64_t)self->opened.st_size;
    return SF_OK;
}

sf_result sf_row_table_file_write(sf_row_table_file *self, const void *data, size_t bytes,
                                  sf_error *error)
{
    XXH3_64bits_update(&self->checksum, data, bytes);
    if (fwrite(data, 1, bytes, self->stream) != bytes)
        return sf_fail_errno(error, "cannot write %s", self->part);
    return SF_OK;
}

sf_result sf_row_table_file_read(sf_row_table_file *self, void *data, size_t bytes, sf_error *error)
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

static sf_result flush_folder(sf_row_table_file *self, sf_error *error)
{
    int folder = open(dirname(self->target), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    sf_result result = folder >= 0 && fsync(folder) == 0
                           ? SF_OK
                           : sf_fail_errno(error, "cannot flush the folder of %s", self->path);
    sf_close(&folder);
    return result;
}

/* The part's lock keeps other saves out between the check and the rename. The check is made again
 * because a long write gives a file time to appear by other means. */
static sf_result publish(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *operation = context;
    sf_row_table_file *self = operation->file;
    int fd = fileno(self->stream);
    if (fflush(self->stream) != 0 || fsync(fd) != 0)
        return sf_fail_errno(error, "cannot write %s", self->part);
    if (!sf_vec_reserve(operation->known, 1)) /* so that what is renamed is surely known */
        return sf_fail_memory(error);
    SF_TRY(check_replaceable(operation, self->target, error));
    if (rename(self->part, self->target) != 0)
        return sf_fail_errno(error, "cannot replace %s", self->path);
    free(self->part);
    self->part = NULL;
    SF_TRY(sf_known_files_add(operation->known, self->path, fd, error));
    operation->is_own_file = sf_row_table_file_is_own(operation);
    return flush_folder(self, error);
}

const sf_phase sf_publish_phases[] = {{NULL, publish}, {0}};

sf_result sf_row_table_file_adopt(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    int fd = fileno(self->file->stream);
    if (sf_file_check_unchanged(fd, self->path, &self->file->opened, error) != SF_OK) {
        sf_error_within(error, "%s", self->path);
        return error->result;
    }
    SF_TRY(sf_known_files_add(self->known, self->path, fd, error));
    self->is_own_file = sf_row_table_file_is_own(self);
    sf_row_table *old = *self->table;
    *self->table = self->file->loaded;
    self->file->loaded = old;
    return SF_OK;
}

void sf_row_table_file_close(sf_row_table_file *self)
{
    if (!self)
        return;
    if (self->part)
        unlink(self->part);
    if (self->stream)
        fclose(self->stream);
    sf_row_table_free(self->loaded);
    free(self->target);
    free(self->part);
    free(self->row.at);
    free(self);
}
