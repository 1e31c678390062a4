#include "table/file_op.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "source/changes.h"
#include "table/table_file.h"

bool sf_file_op_is_own(const sf_file_op *self)
{
    struct stat own, named;
    if (!self->own_path)
        return false;
    return strcmp(self->own_path, self->path) == 0 ||
           (stat(self->own_path, &own) == 0 && stat(self->path, &named) == 0 &&
            own.st_dev == named.st_dev && own.st_ino == named.st_ino);
}

void sf_file_op_finish(sf_file_op *self)
{
    sf_snapshot_release(&self->snapshot);
    sf_row_file_close(self->file);
    sf_row_table_free(self->load.table);
    free(self->load.row.at);
    sf_region_free(&self->load.keys);
}

/* ---- Saving ---- */

static sf_result take_snapshot(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    sf_snapshot_init(&self->snapshot, *self->table);
    return SF_OK;
}

size_t sf_slices_to_save(void *context)
{
    return sf_ceil_div(((sf_file_op *)context)->snapshot.rows, SF_SLICE_ROWS);
}

static size_t slices_to_copy(void *context)
{
    return ((sf_file_op *)context)->snapshot.borrowed ? 0 : sf_slices_to_save(context);
}

static sf_result copy_slice(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    sf_snapshot_copy_slice(&self->snapshot, *self->table, item);
    return SF_OK;
}

const sf_phase sf_snapshot_phases[] = {
    {.work = take_snapshot}, {.count = slices_to_copy, .work = copy_slice}, {0}};

/* A caller who names another path means to replace its file, but never with an empty table. */
static sf_result check_replaceable(const sf_file_op *self, const char *path, sf_error *error)
{
    if (self->snapshot.rows && !sf_file_op_is_own(self))
        return SF_OK;
    return sf_known_files_check(self->known, path, error);
}

sf_result sf_file_op_begin_save(sf_file_op *self, sf_error *error)
{
    SF_TRY(sf_row_file_create(self->path, &self->file, error));
    return check_replaceable(self, self->path, error);
}

sf_result sf_file_op_end_save(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_snapshot_release(&((sf_file_op *)context)->snapshot);
    return SF_OK;
}

/* The part's lock keeps other saves out between the check and the rename. The check is repeated
 * because a long write gives a file time to appear by other means. */
static sf_result publish(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    sf_atomic_file *output = &self->file->output;
    int fd = fileno(self->file->stream);
    if (fflush(self->file->stream) != 0 || fsync(fd) != 0)
        return sf_fail_errno(error, "cannot write %s", output->part);
    if (!sf_vec_reserve(self->known, 1)) /* so that adding cannot run out after the rename */
        return sf_fail_memory(error);
    SF_TRY(check_replaceable(self, output->target, error));
    if (!sf_atomic_file_commit(output))
        return sf_fail_errno(error, "cannot replace %s", self->path);
    SF_TRY(sf_known_files_add(self->known, self->path, fd, error));
    self->is_own_file = sf_file_op_is_own(self);
    if (!sf_atomic_file_sync_directory(output))
        return sf_fail_errno(error, "cannot flush the folder of %s", self->path);
    return SF_OK;
}

const sf_phase sf_publish_phases[] = {{.work = publish}, {0}};

/* ---- Loading ---- */

sf_result sf_file_op_begin_load(sf_file_op *self, sf_error *error)
{
    self->load.table = sf_row_table_new((*self->table)->pool, self->spec);
    if (!self->load.table || !sf_vec_reserve(&self->load.row, self->load.table->row_bytes))
        return sf_fail_memory(error);
    return sf_row_file_open(self->path, &self->file, error);
}

size_t sf_slices_to_load(void *context)
{
    return sf_ceil_div(((sf_file_op *)context)->load.rows, SF_SLICE_ROWS);
}

/* Swaps the tables, so that sf_file_op_finish frees the old. */
sf_result sf_file_op_end_load(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    int fd = fileno(self->file->stream);
    if (sf_file_check_unchanged(fd, self->path, &self->file->opened, error) != SF_OK) {
        sf_error_within(error, "%s", self->path);
        return error->result;
    }
    SF_TRY(sf_known_files_add(self->known, self->path, fd, error));
    self->is_own_file = sf_file_op_is_own(self);
    sf_row_table *old = *self->table;
    *self->table = self->load.table;
    self->load.table = old;
    return SF_OK;
}
