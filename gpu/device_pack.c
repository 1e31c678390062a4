#include "gpu/device_pack.h"

#include "gpu/copiers.h"
#include "gpu/kernels.h"
#include "pack/gather.h"

/* The index of a staged batch's single block. */
typedef struct {
    sf_block_ref refs[2];
    uint32_t cell;
} staged_index;

/* The byte offsets of one task's parts in a stream's buffers. */
typedef struct {
    size_t copies, list, index, block; /* in the input */
    size_t host_columns;               /* in the staging buffer */
    size_t rows, starts, offsets;      /* in the work buffer */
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

static size_t list_bytes(const sf_selection *selection)
{
    return selection->list ? selection->count * sizeof *selection->list : 0;
}

static sf_result lay_out(buffer_layout *layout, const sf_column_writer *writer, bool staged,
                         sf_pack_task *tasks, uint32_t count, sf_error *error)
{
    size_t fields = writer->copy_count;
    reserve(&layout->input_bytes, count * sizeof(sf_kernel_task));
    for (uint32_t i = 0; i < count; i++) {
        task_layout *at = &layout->tasks[i];
        size_t block_bytes = 0;
        if (staged)
            SF_TRY(sf_gather_bytes(&tasks[i], &block_bytes, error));
        at->copies = reserve(&layout->input_bytes, fields * sizeof(sf_field_copy));
        at->list = reserve(&layout->input_bytes, staged ? 0 : list_bytes(&tasks[i].selection));
        at->index = reserve(&layout->input_bytes, staged ? sizeof(staged_index) : 0);
        at->block = reserve(&layout->input_bytes, block_bytes);
    }
    layout->staging_bytes = layout->work_bytes = layout->input_bytes;
    for (uint32_t i = 0; i < count; i++) {
        task_layout *at = &layout->tasks[i];
        size_t rows = tasks[i].selection.count;
        at->host_columns = reserve(&layout->staging_bytes,
                                   writer->fill_rest ? tasks[i].bytes : tasks[i].host_bytes);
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
    if (!resident) {
        stage_records(stream, at, task, kernel_task);
        return;
    }
    kernel_task->index = sf_resident_index(resident);
    if (task->selection.list) {
        memcpy(stream->staging.address + at->list, task->selection.list,
               list_bytes(&task->selection));
        kernel_task->list = (const uint64_t *)(work + at->list);
    }
}

/* Fills what kernels do not, and queues its copies. Those come before the kernels, so a copy may
 * cover bytes that a kernel will write. */
static sf_result copy_host_columns(sf_gpu_stream *stream, const sf_columns *columns,
                                   sf_pack_task *task, char *staged, sf_error *error)
{
    const sf_column_writer *writer = columns->device_writer;
    task->host_ranges.count = 0;
    if (!sf_pack_task_add_host_range(task, 0, task->host_bytes))
        return sf_fail_memory(error);
    SF_TRY(sf_columns_fill(columns, writer, task, staged, error));
    if (writer->fill_rest)
        SF_TRY(
            writer->fill_rest(writer, task, task->table.at + writer->first_column, staged, error));
    for (size_t i = 0; i < task->host_ranges.count; i++) {
        sf_byte_range range = task->host_ranges.at[i];
        SF_TRY(sf_gpu_stream_copy(stream, task->data + range.at, staged + range.at, range.bytes,
                                  error));
    }
    return SF_OK;
}

sf_result sf_device_pack(sf_gpu_stream *stream, const sf_pack_kernels *kernels,
                         const sf_resident *resident, const sf_columns *columns,
                         sf_pack_task *tasks, uint32_t count, sf_error *error)
{
    const sf_column_writer *writer = columns->device_writer;
    buffer_layout layout = {0};
    SF_TRY(lay_out(&layout, writer, !resident, tasks, count, error));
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
        SF_TRY(copy_host_columns(stream, columns, task, host_columns, error));
    }
    SF_TRY(sf_gpu_stream_copy(stream, stream->work.address, input, layout.input_bytes, error));
    SF_TRY(sf_gpu_stream_launch(stream, kernels->locate, 0, rows, 1, count, error));
    if (varying)
        SF_TRY(sf_gpu_stream_launch(stream, kernels->scan, 0, 1, writer->copy_count, count, error));
    return sf_gpu_stream_launch(stream, kernels->copy, 0, rows, writer->copy_count, count, error);
}
