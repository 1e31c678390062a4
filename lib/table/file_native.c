/* A saved table, which is a stored format: a header, the rows by position, each an sf_row and its
 * floats, and the XXH3 of all that. */
#include <inttypes.h>
#include <string.h>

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
    sf_operation *self = context;
    const sf_snapshot *table = &self->snapshot;
    header head = {.magic = SF_ROW_TABLE_MAGIC,
                   .version = VERSION,
                   .width = self->spec->width,
                   .state_width = self->spec->state_width,
                   .steps = table->steps,
                   .rows = table->rows,
                   .commit = table->commit};
    SF_TRY(sf_row_table_file_create(self, error));
    return sf_row_table_file_write(self->file, &head, sizeof head, error);
}

static sf_result write_rows(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    const sf_snapshot *table = &self->snapshot;
    sf_slice rows = sf_slice_of(item, SF_SLICE_KEYS, table->rows);
    for (uint64_t row = rows.first; row < rows.stop; row++)
        SF_TRY(sf_row_table_file_write(self->file, sf_snapshot_row(table, row), table->row_bytes,
                                       error));
    return SF_OK;
}

static sf_result write_checksum(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_row_table_file *file = ((sf_operation *)context)->file;
    uint64_t checksum = XXH3_64bits_digest(&file->checksum);
    return sf_row_table_file_write(file, &checksum, sizeof checksum, error);
}

const sf_phase sf_save_phases[] = {{NULL, write_header},
                                   {sf_slices_of_snapshot, write_rows, true},
                                   {NULL, write_checksum},
                                   {NULL, sf_snapshot_release},
                                   {0}};

static sf_result read_header(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    header head;
    SF_TRY(sf_row_table_file_open(self, error));
    sf_row_table_file *file = self->file;
    SF_TRY(sf_row_table_file_read(file, head.magic, sizeof head.magic, error));
    if (memcmp(head.magic, SF_ROW_TABLE_MAGIC, sizeof head.magic) != 0)
        return sf_fail(error, SF_DATA, "%s is not a saved table; Paddle's has the format paddle",
                       file->path);
    SF_TRY(sf_row_table_file_read(file, (char *)&head + sizeof head.magic,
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
        file->bytes != sizeof head + head.rows * file->loaded->row_bytes + sizeof(uint64_t))
        return sf_fail(error, SF_DATA, "%s is damaged or cut short: its size is wrong", file->path);
    file->rows = head.rows;
    file->loaded->steps = head.steps;
    file->loaded->commit = head.commit;
    file->loaded->commit.dataset[sizeof head.commit.dataset - 1] = '\0';
    return sf_check_capacity(self->spec, head.rows, error);
}

static sf_result read_rows(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_operation *self = context;
    sf_row_table_file *file = self->file;
    sf_slice rows = sf_slice_of(item, SF_SLICE_KEYS, file->rows);
    const sf_row *row = (const sf_row *)file->row.at;
    for (uint64_t i = rows.first; i < rows.stop; i++) {
        int64_t position;
        SF_TRY(sf_row_table_file_read(file, file->row.at, file->loaded->row_bytes, error));
        SF_TRY(sf_row_table_admit(file->loaded, self->spec, row->key, true, &position, error));
        if ((uint64_t)position != i)
            return sf_fail(error, SF_DATA, "%s is damaged: a key is repeated", file->path);
        memcpy(sf_row_table_row(file->loaded, (uint32_t)i), row, file->loaded->row_bytes);
    }
    return SF_OK;
}

static sf_result verify(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_row_table_file *file = ((sf_operation *)context)->file;
    uint64_t found = XXH3_64bits_digest(&file->checksum), stored;
    SF_TRY(sf_row_table_file_read(file, &stored, sizeof stored, error));
    return stored == found
               ? SF_OK
               : sf_fail(error, SF_DATA, "%s is damaged: its checksum is wrong", file->path);
}

const sf_phase sf_load_phases[] = {{NULL, read_header},
                                   {sf_slices_of_file, read_rows, true},
                                   {NULL, verify},
                                   {NULL, sf_row_table_file_adopt},
                                   {0}};
