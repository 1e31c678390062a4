#include "gpu/stream.h"

#include <stdlib.h>

#include "gpu/kernels.h"
#include "pack/gather.h"
#include "pack/slots.h"

/* The index of a staged batch's single block. */
typedef struct {
    sf_block_ref refs[2];
    uint32_t cell;
} staged_index;

/* Where one job's parts lie. The first three are in the head, which is at the same place in the
 * staging and the work buffer and goes over in one copy. */
typedef struct {
    size_t copies, index, block;
    size_t host_columns;         /* in the staging */
    size_t rows, starts, places; /* in the work buffer */
} job_map;

typedef struct {
    job_map tasks[SF_MAX_GROUP];
    size_t head, staging, work;
} lane_map;

static size_t take(size_t *end, size_t bytes)
{
    size_t at = *end;
    *end = sf_round_up(at + bytes, SF_CACHE_LINE);
    return at;
}

static sf_result grow(sf_buffer *buffer, sf_memory memory, const sf_device *device, size_t bytes,
                      sf_error *error)
{
    if (buffer->address && buffer->bytes >= bytes)
        return SF_OK;
    sf_buffer_free(buffer);
    return sf_buffer_allocate(buffer, memory, device, bytes + bytes / 8, error);
}

sf_result sf_gpu_stream_grow(sf_gpu_stream *lane, size_t staging_bytes, size_t work_bytes,
                             sf_error *error)
{
    SF_TRY(grow(&lane->staging, SF_PINNED, lane->device, staging_bytes, error));
    return grow(&lane->work, SF_CUDA, lane->device, work_bytes, error);
}

sf_result sf_gpu_stream_new(const sf_device *device, sf_workers *workers, void **out,
                            sf_error *error)
{
    sf_gpu_stream *lane = malloc(sizeof *lane);
    if (!lane)
        return sf_fail_memory(error);
    *lane = (sf_gpu_stream){device, .workers = workers, .ending = PTHREAD_MUTEX_INITIALIZER};
    sf_result result =
        SF_CU(device, error, cuStreamCreate, &lane->stream, SF_CU_STREAM_NON_BLOCKING);
    if (result == SF_OK)
        *out = lane;
    else
        free(lane);
    return result;
}

void sf_gpu_stream_free(sf_gpu_stream *lane)
{
    SF_CU(lane->device, NULL, cuStreamDestroy_v2, lane->stream);
    sf_buffer_free(&lane->staging);
    sf_buffer_free(&lane->work);
    free(lane);
}

sf_result sf_gpu_stream_run(sf_gpu_stream *lane, void *kernel, uint64_t threads, uint32_t y,
                            uint32_t z, sf_error *error)
{
    void *parameters[] = {&lane->work.address};
    return SF_CU(lane->device, error, cuLaunchKernel, kernel,
                 (unsigned)sf_ceil_div(threads, SF_KERNEL_THREADS), y, z, SF_KERNEL_THREADS, 1, 1,
                 0, lane->stream, parameters, NULL);
}

sf_result sf_gpu_stream_copy(sf_gpu_stream *lane, const sf_columns *columns, sf_pack_task *task,
                             sf_error *error)
{
    SF_TRY(grow(&lane->staging, SF_PINNED, lane->device, task->bytes, error));
    SF_TRY(sf_columns_fill(columns, 0, task, lane->staging.address, error));
    return sf_device_copy(lane->device, task->data, lane->staging.address, task->bytes,
                          lane->stream, error);
}

static sf_result draw_map(lane_map *map, const sf_column_writer *slots, bool staged,
                          sf_pack_task *tasks, uint32_t count, sf_error *error)
{
    size_t copies = sf_slots_copy_count(slots);
    take(&map->head, count * sizeof(sf_kernel_task));
    for (uint32_t i = 0; i < count; i++) {
        size_t block_bytes = 0;
        if (staged)
            SF_TRY(sf_gather_bytes(&tasks[i], &block_bytes, error));
        map->tasks[i].copies = take(&map->head, copies * sizeof(sf_field_copy));
        map->tasks[i].index = take(&map->head, staged ? sizeof(staged_index) : 0);
        map->tasks[i].block = take(&map->head, block_bytes);
    }
    map->staging = map->work = map->head;
    for (uint32_t i = 0; i < count; i++) {
        size_t rows = tasks[i].selection.count;
        map->tasks[i].host_columns = take(&map->staging, sf_slots_start(slots, &tasks[i]));
        map->tasks[i].rows = take(&map->work, rows * sizeof(sf_kernel_row));
        map->tasks[i].starts = take(&map->work, copies * rows * sizeof(uint32_t));
        map->tasks[i].places = take(&map->work, copies * (rows + 1) * sizeof(uint32_t));
    }
    return SF_OK;
}

/* To the kernels, a staged batch is a pass of one block that is read in file order. */
static void stage_records(const sf_gpu_stream *lane, const job_map *map, const sf_pack_task *task,
                          sf_kernel_task *told)
{
    sf_block *block = (sf_block *)(lane->staging.address + map->block);
    staged_index *index = (staged_index *)(lane->staging.address + map->index);
    const staged_index *remote = (const staged_index *)(lane->work.address + map->index);
    sf_gather(task, block);
    *index = (staged_index){{sf_block_ref_of(block, 0), {.first = block->records}}, 0};
    index->refs[0].block = (const sf_block *)(lane->work.address + map->block);
    told->index = (sf_block_index){remote->refs, &remote->cell, .shift = 63};
    told->order = sf_order_make(0, block->records, false, 0, 0);
    told->first = 0;
}

static sf_kernel_task describe(const sf_gpu_stream *lane, const job_map *map,
                               const sf_column_writer *slots, const sf_resident *resident,
                               const sf_pack_task *task)
{
    char *work = lane->work.address;
    sf_kernel_task told = {
        .order = task->selection.order,
        .first = task->selection.first,
        .count = task->selection.count,
        .copy_count = sf_slots_copy_count(slots),
        .id_fields = task->selection.blocks->layout->fields[SF_IDS],
        .copies = (const sf_field_copy *)(work + map->copies),
        .data = task->data,
        .rows = (sf_kernel_row *)(work + map->rows),
        .starts = (uint32_t *)(work + map->starts),
        .places = (uint32_t *)(work + map->places),
    };
    sf_slots_copies(slots, task, (sf_field_copy *)(lane->staging.address + map->copies));
    if (resident)
        told.index = resident->index;
    else
        stage_records(lane, map, task, &told);
    return told;
}

/* Kernels can expand an order over the resident blocks, but take no list of rows or donors. */
static bool all_within(const sf_resident *resident, const sf_pack_task *tasks, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (tasks[i].selection.list || tasks[i].selection.slot_shuffle ||
            tasks[i].selection.blocks != resident->original)
            return false;
    return true;
}

sf_result sf_gpu_stream_launch(sf_gpu_stream *lane, const sf_kernels *kernels,
                               const sf_resident *resident, const sf_columns *columns,
                               sf_pack_task *tasks, uint32_t count, sf_error *error)
{
    const sf_column_writer *slots = columns->writers.at[0];
    if (resident && !all_within(resident, tasks, count))
        resident = NULL;
    lane_map map = {0};
    SF_TRY(draw_map(&map, slots, !resident, tasks, count, error));
    SF_TRY(sf_gpu_stream_grow(lane, map.staging, map.work, error));

    sf_kernel_task *told = (sf_kernel_task *)lane->staging.address;
    uint32_t rows = 0, fields = sf_slots_copy_count(slots);
    bool varying = false;
    for (uint32_t i = 0; i < count; i++) {
        char *host_columns = lane->staging.address + map.tasks[i].host_columns;
        told[i] = describe(lane, &map.tasks[i], slots, resident, &tasks[i]);
        rows = (uint32_t)sf_max(rows, told[i].count + 1);
        varying |= tasks[i].selection.blocks->layout->varying > 0;
        SF_TRY(sf_columns_fill(columns, 1, &tasks[i], host_columns, error));
        SF_TRY(sf_device_copy(lane->device, tasks[i].data, host_columns,
                              sf_slots_start(slots, &tasks[i]), lane->stream, error));
    }
    SF_TRY(sf_device_copy(lane->device, lane->work.address, told, map.head, lane->stream, error));
    SF_TRY(sf_gpu_stream_run(lane, kernels->locate, rows, 1, count, error));
    if (varying)
        SF_TRY(sf_gpu_stream_run(lane, kernels->scan, 1, fields, count, error));
    return sf_gpu_stream_run(lane, kernels->copy, rows, fields, count, error);
}
