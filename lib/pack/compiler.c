#include "pack/compiler.h"

#include <stdlib.h>

_Static_assert(sizeof(sf_device_selection) <= SF_SELECTION_BYTES, "a step has room for it");
_Static_assert(SF_FUSED_WORDS < 1 << 15, "sf_divide is exact within a tile");

uint64_t sf_compiler_add_table(sf_compiler *self, const void *from, uint64_t bytes)
{
    for (size_t i = 0; i < self->tables.count; i++)
        if (self->tables.at[i].from == from && self->tables.at[i].bytes == bytes)
            return self->tables.at[i].at;
    sf_program_table table = {from, self->table_bytes, bytes};
    self->failed |= !sf_vec_push(&self->tables, table);
    self->table_bytes = sf_round_up(table.at + bytes, SF_CACHE_LINE);
    return table.at;
}

sf_expression sf_compiler_field(const sf_compiler *self, uint32_t field)
{
    const int32_t *codes = sf_block_codes(self->layout);
    uint32_t at = 0;
    for (uint32_t before = 0; !self->layout->varying && before < field; before++)
        at += (uint32_t)codes[before] * sf_block_value_bytes(self->layout, before);
    return (sf_expression){.source = {.kind = SF_FROM_FIELD,
                                      .length = codes[field] < 0 ? SF_VARIES : codes[field],
                                      .value_bytes = sf_block_value_bytes(self->layout, field),
                                      .field = field,
                                      .field_at = at}};
}

sf_result sf_compiler_look_up(sf_compiler *self, uint32_t keys, const sf_key_table *table,
                              uint64_t miss, uint32_t rows, sf_error *error)
{
    sf_expression *made = &self->arrays[rows];
    *made = self->arrays[keys];
    if (made->lookup.kind)
        return sf_compiler_refuse("a lookup of joined values", error);
    size_t bytes = sf_key_table_size(table) * sizeof(sf_key_entry);
    made->lookup.kind = SF_BY_KEY_TABLE;
    made->lookup.bits = table->bits;
    made->lookup.table_at =
        bytes ? sf_compiler_add_table(self, table->entries.at, bytes) : SF_ABSENT;
    made->lookup.miss = miss;
    return SF_OK;
}

static int32_t width_of(const sf_expression *of)
{
    if (of->source.length == SF_VARIES || of->take.kind != SF_TAKE_VALUES)
        return of->source.length;
    uint64_t width = (uint64_t)of->source.length * of->take.length;
    return of->take.offsets_at == SF_ABSENT && width <= INT32_MAX ? (int32_t)width : SF_VARIES;
}

sf_device_output *sf_compiler_add_output(sf_compiler *self, uint32_t column, sf_expression of)
{
    const sf_column *declared = &self->columns.at[column];
    sf_device_output made = {.output = {.column = (int32_t)column,
                                        .whole = declared->part_of,
                                        .width = width_of(&of),
                                        .value_bytes = sf_column_value_bytes(declared)},
                             .of = of};
    self->failed |= !sf_vec_push(&self->outputs, made);
    return self->failed ? &self->spare : &self->outputs.at[self->outputs.count - 1];
}

sf_result sf_compiler_refuse(const char *what, sf_error *error)
{
    return sf_fail(error, SF_INVALID, "packer trainer cannot make %s: use packer auto", what);
}

/* ---- Steps: what the daemon still does for each batch ---- */

typedef struct {
    sf_column_writer writer;
    sf_program program;
} step_writer;

static sf_step_layout step_layout(const sf_column_writer *writer, const sf_pack_task *task)
{
    return sf_step_lay_out(&SF_CONTAINER_OF(writer, const step_writer, writer)->program,
                           task->selection.count);
}

/* Room for a list comes even without one, so that no entry has to grow for a padded batch. */
static sf_result measure_step(const sf_column_writer *writer, sf_pack_task *task, sf_column *column,
                              sf_error *error)
{
    sf_step_layout at = step_layout(writer, task);
    column->shape[0] = (int64_t)(task->selection.list ? at.numbers_at : at.list_at);
    column->values_at = sf_pack_task_reserve(task, at.numbers_at);
    return SF_OK;
}

static sf_result fill_step(const sf_column_writer *writer, sf_pack_task *task,
                           const sf_column *column, char *data, sf_error *error)
{
    const sf_selection *rows = &task->selection;
    sf_device_selection *out = (sf_device_selection *)data;
    out->order = rows->order;
    out->first = rows->first;
    out->base = rows->base;
    out->epoch = rows->epoch;
    out->has_list = rows->list;
    if (rows->list)
        memcpy(data + step_layout(writer, task).list_at, rows->list,
               rows->count * sizeof *rows->list);
    return SF_OK;
}

static sf_result add_step_writer(sf_compiler *self, sf_error *error)
{
    step_writer *made = malloc(sizeof *made);
    if (!made)
        return sf_fail_memory(error);
    *made =
        (step_writer){{.measure = measure_step, .fill = fill_step, .free = free}, self->program};
    SF_TRY(sf_columns_add(&self->steps, &made->writer, error));
    return sf_columns_declare(&self->steps, "step", SF_BYTE) ? SF_OK : sf_fail_memory(error);
}

/* ---- Dividing the outputs among the kernels ---- */

/* A power of two of records fits shared memory, each with a word more against bank conflicts. */
static void size_tiles(sf_compiler *self)
{
    sf_device_program *device = &self->device;
    if (self->layout->varying)
        return;
    device->pitch = (uint32_t)sf_round_up(sf_max(self->layout->stride, 1), SF_RECORD_ALIGN);
    device->vectors_reciprocal = sf_reciprocal_of(device->pitch / SF_RECORD_ALIGN);
    uint64_t rows = sf_min(SF_FUSED_WORDS / (device->pitch / 4 + 1), SF_KERNEL_THREADS);
    device->fused_shift = rows ? 63 - (uint32_t)__builtin_clzll(rows) : 0;
    self->program.fused_rows = rows ? 1U << device->fused_shift : 0;
}

static bool can_fuse(const sf_compiler *self, const sf_device_output *each)
{
    return self->program.fused_rows && each->of.source.kind == SF_FROM_FIELD &&
           !each->of.lookup.kind && each->of.source.value_bytes > 1 && each->form == SF_AS_IT_IS &&
           each->output.width > 0;
}

static bool assign(sf_compiler *self, uint32_t number)
{
    sf_device_output *each = &self->outputs.at[number];
    sf_output *output = &each->output;
    if (can_fuse(self, each)) {
        uint32_t width = (uint32_t)output->width;
        sf_fused_field field = {.output = number,
                                .word = each->of.source.field_at / 4,
                                .in_words = each->of.source.value_bytes / 4,
                                .width = width,
                                .reciprocal = sf_reciprocal_of(width),
                                .row_width = output->row_width ? output->row_width : width,
                                .row_at = output->row_at,
                                .value_bytes = output->value_bytes};
        return sf_vec_push(&self->fused, field);
    }
    output->total = (uint32_t)self->varying.count;
    return sf_vec_push(&self->general, number) &&
           (output->width != SF_VARIES || sf_vec_push(&self->varying, number));
}

#define ADD_VECTOR(self, vector)                                                                   \
    sf_compiler_add_table(self, (vector).at, (vector).count * sizeof *(vector).at)

static void finish(sf_compiler *self)
{
    size_tiles(self);
    for (uint32_t i = 0; i < self->outputs.count; i++)
        self->failed |= !assign(self, i);
    sf_device_program *device = &self->device;
    device->fused_count = (uint32_t)self->fused.count;
    device->outputs_at = ADD_VECTOR(self, self->outputs);
    device->fused_at = ADD_VECTOR(self, self->fused);
    device->general_at = ADD_VECTOR(self, self->general);
    device->varying_at = ADD_VECTOR(self, self->varying);
    sf_program *program = &self->program;
    program->version = SF_PROGRAM_VERSION;
    program->output_count = (uint32_t)self->outputs.count;
    program->column_count = (uint32_t)self->columns.count;
    program->total_count = (uint32_t)self->varying.count;
    program->general_count = (uint32_t)self->general.count;
    program->fused_rows *= self->fused.count > 0;
    program->columns_at = sf_round_up(sizeof *program + self->outputs.count * sizeof(sf_output), 8);
    program->image_at =
        sf_round_up(program->columns_at + self->columns.count * sizeof(sf_column), SF_CACHE_LINE);
}

static sf_result compile_selector(sf_compiler *self, sf_selector *selector, sf_error *error)
{
    if (!selector->compile)
        return sf_compiler_refuse("groups, sequences, seen items or balanced batches", error);
    sf_result result = selector->compile(selector, self, error);
    if (result != SF_PENDING)
        return result;
    return sf_vec_push(&self->steps.selectors, selector) ? SF_OK : sf_fail_memory(error);
}

sf_result sf_compile(sf_compiler *self, const sf_columns *columns, const sf_block *layout,
                     sf_error *error)
{
    self->layout = layout;
    self->device.members_at = SF_ABSENT;
    sf_compiler_add_table(self, &self->device, sizeof self->device);
    if (!(self->arrays = calloc(columns->array_count + 1, sizeof *self->arrays)) ||
        !sf_vec_reserve(&self->columns, columns->table.count))
        return sf_fail_memory(error);
    self->columns.count = columns->table.count;
    memcpy(self->columns.at, columns->table.at, columns->table.count * sizeof(sf_column));
    for (size_t i = 0; i < columns->selectors.count; i++)
        SF_TRY(compile_selector(self, columns->selectors.at[i], error));
    for (size_t i = 0; i < columns->writers.count; i++) {
        const sf_column_writer *writer = columns->writers.at[i];
        if (!writer->compile)
            return sf_compiler_refuse("page views, groups, shared negatives or unique keys", error);
        SF_TRY(writer->compile(writer, self, error));
    }
    finish(self);
    return self->failed ? sf_fail_memory(error) : add_step_writer(self, error);
}

void sf_compiler_free(sf_compiler *self)
{
    self->steps.selectors.count = 0; /* which are the reader's */
    sf_columns_free(&self->steps);
    free(self->arrays);
    free(self->outputs.at);
    free(self->columns.at);
    free(self->tables.at);
    free(self->fused.at);
    free(self->general.at);
    free(self->varying.at);
}
