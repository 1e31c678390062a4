/* A table's own file, a stored format: a header; the rows by position, each an sf_row and its
 * floats; and the XXH3 of all that. */
#include <inttypes.h>
#include <string.h>

#include "table/file_op.h"
#include "table/table_file.h"

#define VERSION 1

typedef struct {
    char magic[8];
    uint32_t version, width, state_width, steps;
    uint64_t rows;
    sf_commit commit;
} header;

static sf_result write_header(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    const sf_snapshot *table = &self->snapshot;
    header head = {.magic = SF_ROW_TABLE_MAGIC,
                   .version = VERSION,
                   .width = self->spec->width,
                   .state_width = self->spec->state_width,
                   .steps = table->steps,
                   .rows = table->rows,
                   .commit = table->commit};
    SF_TRY(sf_file_op_begin_save(self, error));
    return sf_row_file_write(self->file, &head, sizeof head, error);
}

static sf_result write_rows(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    const sf_snapshot *table = &self->snapshot;
    sf_slice rows = sf_slice_of(item, SF_SLICE_ROWS, table->rows);
    for (uint64_t row = rows.first; row < rows.stop; row++)
        SF_TRY(sf_row_file_write(self->file, sf_snapshot_row(table, row), table->row_bytes, error));
    return SF_OK;
}

static sf_result write_checksum(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_row_file *file = ((sf_file_op *)context)->file;
    uint64_t checksum = XXH3_64bits_digest(&file->checksum);
    return sf_row_file_write(file, &checksum, sizeof checksum, error);
}

const sf_phase sf_save_phases[] = {
    {.work = write_header},
    {.count = sf_slices_to_save, .work = write_rows, .in_order = true},
    {.work = write_checksum},
    {.work = sf_file_op_end_save},
    {0}};

static sf_result read_header(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    header head;
    SF_TRY(sf_file_op_begin_load(self, error));
    sf_row_file *file = self->file;
    SF_TRY(sf_row_file_read(file, head.magic, sizeof head.magic, error));
    if (memcmp(head.magic, SF_ROW_TABLE_MAGIC, sizeof head.magic) != 0)
        return sf_fail(error, SF_DATA, "%s is not a saved table; Paddle's has the format paddle",
                       file->path);
    SF_TRY(sf_row_file_read(file, (char *)&head + sizeof head.magic,
                            sizeof head - sizeof head.magic, error));
    if (head.version != VERSION)
        return sf_fail(error, SF_DATA, "%s has version %" PRIu32 ", and this release reads %d",
                       file->path, head.version, VERSION);
    if (head.width != self->spec->width || head.state_width != self->spec->state_width)
        return sf_fail(error, SF_DATA,
                       "%s has a width of %" PRIu32 " and a state_width of %" PRIu32
                       ", unlike the table",
                       file->path, head.width, head.state_width);
    if (head.rows > SF_MAX_ROWS ||
        (uint64_t)file->opened.st_size !=
            sizeof head + head.rows * self->load.table->row_bytes + sizeof(uint64_t))
        return sf_fail(error, SF_DATA, "%s is damaged or cut short: its size is wrong", file->path);
    self->load.rows = head.rows;
    self->load.table->steps = head.steps;
    self->load.table->commit = head.commit;
    self->load.table->commit.dataset[sizeof head.commit.dataset - 1] = '\0';
    return sf_check_capacity(self->spec, head.rows, error);
}

static sf_result read_rows(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    sf_row_file *file = self->file;
    sf_slice rows = sf_slice_of(item, SF_SLICE_ROWS, self->load.rows);
    const sf_row *row = (const sf_row *)self->load.row.at;
    for (uint64_t i = rows.first; i < rows.stop; i++) {
        int64_t position;
        SF_TRY(sf_row_file_read(file, self->load.row.at, self->load.table->row_bytes, error));
        SF_TRY(sf_row_table_admit(self->load.table, self->spec, row->key, true, &position, error));
        if ((uint64_t)position != i)
            return sf_fail(error, SF_DATA, "%s is damaged: a key is repeated", file->path);
        memcpy(sf_row_table_row(self->load.table, (uint32_t)i), row, self->load.table->row_bytes);
    }
    return SF_OK;
}

static sf_result verify(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_row_file *file = ((sf_file_op *)context)->file;
    uint64_t found = XXH3_64bits_digest(&file->checksum), stored;
    SF_TRY(sf_row_file_read(file, &stored, sizeof stored, error));
    return stored == found
               ? SF_OK
               : sf_fail(error, SF_DATA, "%s is damaged: its checksum is wrong", file->path);
}

const sf_phase sf_load_phases[] = {
    {.work = read_header},
    {.count = sf_slices_to_load, .work = read_rows, .in_order = true},
    {.work = verify},
    {.work = sf_file_op_end_load},
    {0}};
