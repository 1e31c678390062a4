/* Paddle's SelectedRows stream:
 *
 *     uint32 0 | uint64 count | int64 keys[count] | int64 height
 *     uint32 0 | int32 size | a TensorDesc message of that size | float32 rows
 *
 * It carries no optimizer state. Its tensor may have spare rows, and a repeated key's rows add up.
 */
#include <inttypes.h>
#include <string.h>

#include "table/file_op.h"
#include "table/row_math.h"
#include "table/table_file.h"
#include "tensor.pb-c.h"

enum {
    FLOAT32 = 5,
    MAX_DESCRIPTION = 128,
};

typedef struct __attribute__((packed)) {
    uint32_t version;
    uint64_t count;
} rows_header;

typedef struct __attribute__((packed)) {
    int64_t height;
    uint32_t version, description_bytes;
} tensor_header;

/* ---- Export ---- */

static sf_result write_rows_header(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    if (sf_file_op_is_own(self))
        return sf_fail(
            error, SF_INVALID,
            "name another file: the table could not start from its own in Paddle's format");
    SF_TRY(sf_file_op_begin_save(self, error));
    return sf_row_file_write(self->file, &(rows_header){.count = self->snapshot.rows},
                             sizeof(rows_header), error);
}

static sf_result write_row_bytes(sf_file_op *self, size_t item, size_t offset, size_t bytes,
                                 sf_error *error)
{
    sf_slice rows = sf_slice_of(item, SF_SLICE_ROWS, self->snapshot.rows);
    for (uint64_t row = rows.first; row < rows.stop; row++)
        SF_TRY(sf_row_file_write(self->file,
                                 (const char *)sf_snapshot_row(&self->snapshot, row) + offset,
                                 bytes, error));
    return SF_OK;
}

static sf_result write_keys(void *context, size_t lane, size_t item, sf_error *error)
{
    return write_row_bytes(context, item, offsetof(sf_row, key), sizeof(uint64_t), error);
}

static sf_result write_tensor_header(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    uint8_t bytes[MAX_DESCRIPTION];
    Sfp__TensorDesc tensor = SFP__TENSOR_DESC__INIT;
    tensor.data_type = FLOAT32;
    tensor.dims = (int64_t[]){self->snapshot.rows, self->spec->width};
    tensor.n_dims = 2;
    tensor_header tensor_head = {
        .height = self->spec->height ? (int64_t)self->spec->height : INT64_MAX,
        .description_bytes = (uint32_t)sfp__tensor_desc__pack(&tensor, bytes)};
    SF_TRY(sf_row_file_write(self->file, &tensor_head, sizeof tensor_head, error));
    return sf_row_file_write(self->file, bytes, tensor_head.description_bytes, error);
}

static sf_result write_values(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    return write_row_bytes(self, item, sizeof(sf_row), self->spec->width * sizeof(float), error);
}

const sf_phase sf_export_phases[] = {
    {.work = write_rows_header},
    {.count = sf_slices_to_save, .work = write_keys, .in_order = true},
    {.work = write_tensor_header},
    {.count = sf_slices_to_save, .work = write_values, .in_order = true},
    {.work = sf_file_op_end_save},
    {0}};

/* ---- Import ---- */

static sf_result refuse(const sf_row_file *file, sf_error *error)
{
    return sf_fail(error, SF_DATA, "%s is not a whole SelectedRows stream of version 0",
                   file->path);
}

static sf_result check_tensor(const sf_file_op *self, const Sfp__TensorDesc *tensor,
                              sf_error *error)
{
    const sf_row_file *file = self->file;
    uint64_t width = 1, left = (uint64_t)file->opened.st_size - (uint64_t)ftello(file->stream),
             bytes;
    if (!tensor || tensor->n_dims == 0 || (uint64_t)tensor->dims[0] < self->load.rows)
        return refuse(file, error);
    for (size_t i = 1; i < tensor->n_dims; i++)
        if (__builtin_mul_overflow(width, tensor->dims[i], &width))
            return refuse(file, error);
    if (tensor->data_type != FLOAT32)
        return sf_fail(error, SF_DATA, "%s holds Paddle's type %" PRId32 ", and not float32",
                       file->path, tensor->data_type);
    if (width != self->spec->width)
        return sf_fail(error, SF_DATA, "%s has a width of %" PRIu64 ", unlike the table",
                       file->path, width);
    if (__builtin_mul_overflow(width * sizeof(float), tensor->dims[0], &bytes) || bytes != left)
        return refuse(file, error);
    return SF_OK;
}

static sf_result read_headers(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    rows_header head;
    tensor_header tensor_head;
    uint8_t bytes[MAX_DESCRIPTION];
    SF_TRY(sf_file_op_begin_load(self, error));
    sf_row_file *file = self->file;
    SF_TRY(sf_row_file_read(file, &head, sizeof head, error));
    if (head.version != 0 || head.count > (uint64_t)file->opened.st_size / sizeof(uint64_t))
        return refuse(file, error);
    self->load.rows = head.count;
    size_t key_bytes = head.count * sizeof(uint64_t);
    SF_TRY(sf_region_allocate(&self->load.keys, self->pool, SF_TABLES, key_bytes, error));
    SF_TRY(sf_row_file_read(file, self->load.keys.at, key_bytes, error));
    SF_TRY(sf_row_file_read(file, &tensor_head, sizeof tensor_head, error));
    if (tensor_head.version != 0 || tensor_head.description_bytes > sizeof bytes)
        return refuse(file, error);
    SF_TRY(sf_row_file_read(file, bytes, tensor_head.description_bytes, error));
    Sfp__TensorDesc *tensor = sfp__tensor_desc__unpack(NULL, tensor_head.description_bytes, bytes);
    sf_result result = check_tensor(self, tensor, error);
    sfp__tensor_desc__free_unpacked(tensor, NULL);
    return result;
}

static sf_result read_values(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_file_op *self = context;
    sf_row_file *file = self->file;
    const sf_row_table_spec *spec = self->spec;
    sf_slice rows = sf_slice_of(item, SF_SLICE_ROWS, self->load.rows);
    for (uint64_t i = rows.first; i < rows.stop; i++) {
        int64_t position;
        SF_TRY(sf_row_file_read(file, self->load.row.at, spec->width * sizeof(float), error));
        SF_TRY(sf_row_table_admit(self->load.table, spec, ((const uint64_t *)self->load.keys.at)[i],
                                  true, &position, error));
        float *values = sf_row_values(sf_row_table_row(self->load.table, (uint32_t)position));
        sf_add_floats(values, (const float *)self->load.row.at, 1, spec->width);
        for (uint32_t column = spec->width; column < sf_row_floats(spec); column++)
            values[column] = spec->init_state;
    }
    return SF_OK;
}

const sf_phase sf_import_phases[] = {
    {.work = read_headers},
    {.count = sf_slices_to_load, .work = read_values, .in_order = true},
    {.work = sf_file_op_end_load},
    {0}};
