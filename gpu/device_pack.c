#include "gpu/device_pack.h"

#include "gpu/kernels.h"
#include "pack/gather.h"

/* The index of a staged batch's single block. */
typedef struct {
    sf_block_ref refs[2];
    uint32_t cell;
} staged_index;

/* The byte offsets of one task's parts in a stream's buffers. */
typedef struct {
    size_t copies, index, block;  /* in the input */
    size_t host_columns;          /* in the staging buffer */
    size_t rows, starts, offsets; /* in the work buffer */
} task_layout;

/* Both buffers begin with the kernels' input, so that one copy takes all of it to the device. The
 * input begins with an sf_kernel_task for each task. */
typedef struct {
    task_layout tasks[SF_MAX_PACK_TASKS];
    size_t input_bytes, staging_bytes, work_bytes;
} buffer_layout;

sf_result sf_pack_kernels_find(sf_pack_kernels *kernels, const sf_device *device, void *module,
                               sf_error *error)
{
    SF_TRY(SF_CU(device, error, cuModuleGetFunction, &kernels->locate, module, "sf_locate_kernel"));
    SF_TRY(SF_CU(device, error, cuModuleGetFunction, &kernels->scan, module, "sf_scan_kernel"));
    return SF_CU(device, error, cuModuleGetFunction, &kernels->copy, module, "sf_copy_kernel");
}

static size_t reserve(size_t *end, size_t bytes)
{
    size_t at = *end;
    *end = sf_round_up(at + bytes, SF_CACHE_LINE);
    return at;
}

static sf_result lay_out(buffer_layout *layout, size_t fields, bool staged, sf_pack_task *tasks,
                         uint32_t count, sf_error *error)
{
    reserve(&layout->input_bytes, count * sizeof(sf_kernel_task));
    for (uint32_t i = 0; i < count; i++) {
        task_layout *at = &layout->tasks[i];
        size_t block_bytes = 0;
        if (staged)
            SF_TRY(sf_gather_bytes(&tasks[i], &block_bytes, error));
        at->copies = reserve(&layout->input_bytes, fields * sizeof(sf_field_copy));
        at->index = reserve(&layout->input_bytes, staged ? sizeof(staged_index) : 0);
        at->block = reserve(&layout->input_bytes, block_bytes);
    }
    layout->staging_bytes = layout->work_bytes = layout->input_bytes;
    for (uint32_t i = 0; i < count; i++) {
        task_layout *at = &layout->tasks[i];
        size_t rows = tasks[i].selection.count;
        at->host_columns = reserve(&layout->staging_bytes, tasks[i].host_bytes);
        at->rows = reserve(&layout->work_bytes, rows * sizeof(sf_kernel_row));
        at->starts = reserve(&layout->work_bytes, fields * rows * sizeof(uint32_t));
        at->offsets = reserve(&layout->work_bytes, fields * (rows + 1) * sizeof(uint32_t));
    }
    return SF_OK;
}

/* To the kernels, a staged batch is a pass of one block that is read in file order. */
static void stage_records(const sf_gpu_stream *stream, const task_layout *at,
                          const sf_pack_task *task, sf_kernel_task *kernel_task)
{
    sf_block *block = (sf_block *)(stream->staging.address + at->block);
    staged_index *index = (staged_index *)(stream->staging.address + at->index);
    const staged_index *on_device = (const staged_index *)(stream->work.address + at->index);
    sf_gather(task, block);
    *index = (staged_index){.refs = {sf_block_ref_of(block, 0), {.first = block->records}}};
    index->refs[0].block = (const sf_block *)(stream->work.address + at->block);
    kernel_task->index =
        (sf_block_index){.refs = on_device->refs, .cells = &on_device->cell, .shift = 63};
    kernel_task->order = sf_order_make(0, block->records, false, 0, 0);
    kernel_task->first = 0;
}

/* Writes the task's part of the input. */
static void write_input(const sf_gpu_stream *stream, const task_layout *at,
                        const sf_column_writer *writer, const sf_resident *resident,
                        const sf_pack_task *task, sf_kernel_task *kernel_task)
{
    char *work = stream->work.address;
    *kernel_task = (sf_kernel_task){.order = task->selection.order,
                                    .first = task->selection.first,
                                    .count = task->selection.count,
                                    .copy_count = writer->copy_count,
                                    .id_fields = task->selection.blocks->layout->fields[SF_IDS],
                                    .copies = (const sf_field_copy *)(work + at->copies),
                                    .data = task->data,
                                    .rows = (sf_kernel_row *)(work + at->rows),
                                    .starts = (uint32_t *)(work + at->starts),
                                    .offsets = (uint32_t *)(work + at->offsets)};
    sf_field_copy *copies = (sf_field_copy *)(stream->staging.address + at->copies);
    writer->fill_device(writer, task, task->table.at + writer->first_column, copies);
    if (resident)
        kernel_task->index = resident->index;
    else
        stage_records(stream, at, task, kernel_task);
}

/* Kernels can evaluate an order over the resident blocks, but take no list of rows, and cannot see
 * records that a selector has rewritten. */
static bool can_use(const sf_resident *resident, const sf_pack_task *tasks, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (tasks[i].selection.list || tasks[i].is_rewritten ||
            tasks[i].selection.blocks != resident->original)
            return false;
    return true;
}

sf_result sf_device_pack(sf_gpu_stream *stream, const sf_pack_kernels *kernels,
                         const sf_resident *resident, const sf_columns *columns,
                         sf_pack_task *tasks, uint32_t count, sf_error *error)
{
    const sf_column_writer *writer = columns->device_writer;
    if (resident && !can_use(resident, tasks, count))
        resident = NULL;
    buffer_layout layout = {0};
    SF_TRY(lay_out(&layout, writer->copy_count, !resident, tasks, count, error));
    SF_TRY(sf_gpu_stream_reserve(stream, layout.staging_bytes, layout.work_bytes, error));

    sf_kernel_task *input = (sf_kernel_task *)stream->staging.address;
    uint32_t rows = 0;
    bool varying = false;
    for (uint32_t i = 0; i < count; i++) {
        sf_pack_task *task = &tasks[i];
        char *host_columns = stream->staging.address + layout.tasks[i].host_columns;
        write_input(stream, &layout.tasks[i], writer, resident, task, &input[i]);
        rows = (uint32_t)sf_max(rows, task->selection.count + 1);
        varying |= task->selection.blocks->layout->varying > 0;
        SF_TRY(sf_columns_fill(columns, writer, task, host_columns, error));
        SF_TRY(sf_gpu_stream_copy(stream, task->data, host_columns, task->host_bytes, error));
    }
    SF_TRY(sf_gpu_stream_copy(stream, stream->work.address, input, layout.input_bytes, error));
    SF_TRY(sf_gpu_stream_launch(stream, kernels->locate, rows, 1, count, error));
    if (varying)
        SF_TRY(sf_gpu_stream_launch(stream, kernels->scan, 1, writer->copy_count, count, error));
    return sf_gpu_stream_launch(stream, kernels->copy, rows, writer->copy_count, count, error);
}
