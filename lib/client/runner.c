#include "client/runner.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    NUMBER,
    SUM,
    TOTAL,
    FILL,
    FUSED,
    KERNELS
} kernel;

struct sf_runner {
    sf_client_gpu *gpu;
    sf_buffer shared; /* the daemon's memfd */
    const sf_program *program;
    const sf_output *outputs;
    sf_column *columns;
    void *module, *kernels[KERNELS];
    sf_buffer buffers[SF_PROGRAM_BUFFERS];
    struct {
        sf_buffer scratch;
        uint64_t prepared; /* the sequence number */
        sf_fence sized;
    } entries[SF_MAX_ENTRIES];
};

sf_result sf_runner_new(sf_client_gpu *gpu, const sf_ring_msg *msg, int fd, sf_runner **out,
                        sf_error *error)
{
    static const char *const names[KERNELS] = {"sf_number_kernel", "sf_sum_kernel",
                                               "sf_total_kernel", "sf_fill_kernel",
                                               "sf_fused_kernel"};
    sf_runner *self = *out = calloc(1, sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    self->gpu = gpu;
    SF_TRY(sf_buffer_import(&self->shared, SF_HOST, NULL, fd, msg->buffer.bytes, error));
    const sf_program *program = self->program = (const sf_program *)self->shared.address;
    if (program->version != SF_PROGRAM_VERSION)
        return sf_fail(error, SF_PROTOCOL, "packer trainer needs a library as new as slotfeedd");
    self->outputs = (const sf_output *)(program + 1);
    self->columns = (sf_column *)(self->shared.address + program->columns_at);
    SF_TRY(SF_CU(gpu->device, error, cuModuleLoadData, &self->module,
                 self->shared.address + program->image_at));
    for (size_t i = 0; i < KERNELS; i++)
        SF_TRY(SF_CU(gpu->device, error, cuModuleGetFunction, &self->kernels[i], self->module,
                     names[i]));
    return SF_OK;
}

sf_result sf_runner_map(sf_runner *self, const sf_ring_msg *msg, int fd, sf_error *error)
{
    if (msg->buffer.entry >= SF_PROGRAM_BUFFERS)
        return sf_fail(error, SF_PROTOCOL, "slotfeedd sent an unknown buffer");
    return sf_buffer_import_read_only(&self->buffers[msg->buffer.entry], self->gpu->device, fd,
                                      msg->buffer.bytes, error);
}

void sf_runner_free(sf_runner *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < SF_MAX_ENTRIES; i++) {
        sf_fence_remove(&self->entries[i].sized);
        sf_buffer_free(&self->entries[i].scratch);
    }
    for (size_t i = 0; i < SF_PROGRAM_BUFFERS; i++)
        sf_buffer_free(&self->buffers[i]);
    if (self->module)
        SF_CU(self->gpu->device, NULL, cuModuleUnload, self->module);
    sf_buffer_free(&self->shared);
    free(self);
}

/* ---- Kernels ---- */

static sf_launch launch_of(const sf_runner *self, sf_step step, char *data)
{
    return (sf_launch){.records = self->buffers[SF_PROGRAM_RECORDS].address,
                       .tables = self->buffers[SF_PROGRAM_TABLES].address,
                       .step = self->entries[step.entry].scratch.address,
                       .data = data,
                       .at = sf_step_lay_out(self->program, step.rows),
                       .rows = step.rows};
}

static sf_result run(const sf_runner *self, kernel which, uint32_t x, uint32_t y, sf_launch *launch,
                     void *stream, sf_error *error)
{
    return SF_CU(self->gpu->device, error, cuLaunchKernel, self->kernels[which], x, y, 1,
                 SF_KERNEL_THREADS, 1, 1, 0, stream, (void *[]){launch}, NULL);
}

static sf_result upload_and_number(const sf_runner *self, sf_step step, sf_launch *launch,
                                   void *stream, sf_error *error)
{
    SF_TRY(sf_device_copy(self->gpu->device, launch->step, step.input, step.input_bytes, stream,
                          error));
    return self->program->general_count
               ? run(self, NUMBER, launch->at.tiles, 1, launch, stream, error)
               : SF_OK;
}

static sf_result find_totals(sf_runner *self, sf_step step, sf_error *error)
{
    const sf_device *device = self->gpu->device;
    void *stream = self->gpu->stream;
    sf_launch launch = launch_of(self, step, NULL);
    uint32_t count = self->program->total_count;
    SF_TRY(upload_and_number(self, step, &launch, stream, error));
    SF_TRY(run(self, SUM, count, launch.at.tiles, &launch, stream, error));
    SF_TRY(run(self, TOTAL, count, 1, &launch, stream, error));
    SF_TRY(sf_device_copy(device, step.input + launch.at.totals_at,
                          launch.step + launch.at.totals_at, count * sizeof(uint32_t), stream,
                          error));
    sf_fence *sized = &self->entries[step.entry].sized;
    sf_fence_remove(sized);
    *sized = (sf_fence){.device = device, .stream = stream};
    return sf_driver_check(&device->driver, "cuEventRecord", sf_fence_place(sized), error);
}

sf_result sf_runner_prepare(sf_runner *self, sf_step step, sf_error *error)
{
    if (self->entries[step.entry].prepared == step.seq)
        return SF_OK;
    sf_step_layout at = sf_step_lay_out(self->program, step.rows);
    if (at.tiles > SF_MOST_TILES)
        return sf_fail(error, SF_LIMIT, "packer trainer takes batches of at most %d records",
                       SF_MOST_TILES * SF_KERNEL_THREADS);
    sf_buffer *scratch = &self->entries[step.entry].scratch;
    if (scratch->bytes < at.bytes) {
        sf_buffer_free(scratch);
        SF_TRY(sf_buffer_allocate(scratch, SF_CUDA, self->gpu->device,
                                  at.bytes + at.bytes / 8 + SF_KIB, error));
    }
    if (self->program->total_count)
        SF_TRY(find_totals(self, step, error));
    self->entries[step.entry].prepared = step.seq;
    return SF_OK;
}

sf_result sf_runner_pack(sf_runner *self, sf_step step, void *data, void *stream, sf_error *error)
{
    const sf_program *program = self->program;
    sf_launch launch = launch_of(self, step, data);
    sf_step_layout at = launch.at;
    SF_TRY(program->total_count ? sf_device_copy(self->gpu->device, launch.step + at.places_at,
                                                 step.input + at.places_at,
                                                 at.totals_at - at.places_at, stream, error)
                                : upload_and_number(self, step, &launch, stream, error));
    if (program->fused_rows)
        SF_TRY(run(self, FUSED, (uint32_t)sf_ceil_div(sf_max(step.rows, 1), program->fused_rows), 1,
                   &launch, stream, error));
    return program->general_count
               ? run(self, FILL, program->general_count, at.tiles, &launch, stream, error)
               : SF_OK;
}

/* ---- Laying out a batch: all values, then all lengths, then all offsets ---- */

static bool follows_last(const sf_runner *self, size_t nth)
{
    int32_t whole = self->outputs[nth].whole;
    return nth && whole != SF_NO_COLUMN && whole == self->outputs[nth - 1].whole;
}

/* An array starts a cache line, unless it goes on with a spanning column. */
static uint64_t reserve(uint64_t *end, uint64_t bytes, bool follows)
{
    uint64_t at = follows ? *end : sf_round_up(*end, SF_CACHE_LINE);
    *end = at + bytes;
    return at;
}

static uint64_t count_values(const sf_output *output, uint64_t rows, const uint32_t *totals)
{
    if (output->width == SF_VARIES)
        return totals[output->total];
    return rows * (output->row_width ? output->row_width : (uint32_t)output->width);
}

static uint64_t place_outputs(const sf_runner *self, uint64_t rows, const uint32_t *totals,
                              sf_output_place *places)
{
    const sf_output *outputs = self->outputs;
    size_t count = self->program->output_count;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++)
        places[i].values_at =
            outputs[i].row_at
                ? places[i - 1].values_at
                : reserve(&end, count_values(&outputs[i], rows, totals) * outputs[i].value_bytes,
                          follows_last(self, i));
    for (size_t i = 0; i < count; i++)
        places[i].lengths_at = outputs[i].has_lengths
                                   ? reserve(&end, rows * sizeof(int32_t), follows_last(self, i))
                                   : SF_ABSENT;
    for (size_t i = 0; i < count; i++)
        places[i].offsets_at =
            outputs[i].has_offsets ? reserve(&end, (rows + 1) * sizeof(int64_t), false) : SF_ABSENT;
    return sf_round_up(end, SF_CACHE_LINE);
}

static void describe_columns(sf_runner *self, uint64_t rows, const uint32_t *totals,
                             const sf_output_place *places)
{
    for (size_t i = 0; i < self->program->output_count; i++) {
        const sf_output *output = &self->outputs[i];
        int64_t values = (int64_t)count_values(output, rows, totals);
        if (output->column != SF_NO_COLUMN) {
            sf_column *own = &self->columns[output->column];
            own->shape[0] = output->is_list ? values : (int64_t)rows;
            own->values_at = places[i].values_at;
            own->lengths_at = places[i].lengths_at;
            own->offsets_at = places[i].offsets_at;
        }
        if (follows_last(self, i)) {
            self->columns[output->whole].shape[0] += values;
        } else if (output->whole != SF_NO_COLUMN) {
            sf_column *whole = &self->columns[output->whole];
            whole->shape[0] = values;
            whole->values_at = places[i].values_at;
            whole->lengths_at = places[i].lengths_at;
        }
    }
}

sf_result sf_runner_lay_out(sf_runner *self, sf_step step, sf_batch *batch, sf_error *error)
{
    SF_TRY(sf_runner_prepare(self, step, error));
    if (self->program->total_count)
        SF_TRY(sf_driver_check(&self->gpu->device->driver, "a stream",
                               sf_fence_wait(&self->entries[step.entry].sized), error));
    sf_step_layout at = sf_step_lay_out(self->program, step.rows);
    const uint32_t *totals = (const uint32_t *)(step.input + at.totals_at);
    sf_output_place *places = (sf_output_place *)(step.input + at.places_at);
    batch->data_bytes = place_outputs(self, step.rows, totals, places);
    if (batch->data_bytes > SF_MAX_BATCH_BYTES)
        return sf_fail(error, SF_LIMIT,
                       "a batch of %" PRIu32 " records needs more than 2 GiB: lower batch_size",
                       step.rows);
    describe_columns(self, step.rows, totals, places);
    batch->columns = self->columns;
    batch->column_count = self->program->column_count;
    return SF_OK;
}
