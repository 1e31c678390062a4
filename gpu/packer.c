#include "gpu/packer.h"

#include <stdlib.h>

#include "gpu/device_pack.h"
#include "gpu/image.h"
#include "gpu/sampler.h"

/* One lane can be copying and another in kernels while every worker gathers. */
enum {
    SPARE_LANES = 2
};

typedef struct {
    sf_packer packer;
    sf_device_packer_spec spec;
    sf_resident_set *residents;
    sf_device *device;
    void *module; /* NULL in the mode "copy" */
    sf_pack_kernels kernels;
    sf_resident *resident;
    sf_gpu_sampler sampler;
} gpu_packer;

/* ---- Lanes ---- */

typedef struct {
    sf_gpu_stream stream;
    sf_workers *workers;
    sf_task *done;
    int status; /* the stream's, when it last finished */

    /* The callback may run before cuStreamAddCallback returns. `finish` takes this lock, so that
     * the lane is not reused or freed until that call has returned. */
    pthread_mutex_t callback_lock;
} gpu_lane;

static sf_result new_lane(const gpu_packer *self, void **out, sf_error *error)
{
    gpu_lane *lane = malloc(sizeof *lane);
    if (!lane)
        return sf_fail_memory(error);
    *lane = (gpu_lane){.workers = self->spec.workers, .callback_lock = PTHREAD_MUTEX_INITIALIZER};
    sf_result result = sf_gpu_stream_open(&lane->stream, self->device, error);
    if (result == SF_OK)
        *out = lane;
    else
        free(lane);
    return result;
}

static void free_lane(sf_packer *packer, void *state)
{
    gpu_lane *lane = state;
    sf_gpu_stream_close(&lane->stream);
    free(lane);
}

/* Runs on a thread of the driver's, where CUDA may not be called. Unlike a host function, a stream
 * callback also runs after a fault, so the reader is told rather than left waiting. */
static void on_stream_finished(void *stream, int status, void *argument)
{
    gpu_lane *lane = argument;
    lane->status = status;
    sf_workers_submit(lane->workers, lane->done);
}

/* Packs the tasks on the host, and queues their copies to the device. */
static sf_result pack_on_host(sf_gpu_stream *stream, const sf_columns *columns, sf_pack_task *tasks,
                              uint32_t count, sf_error *error)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += tasks[i].bytes;
    SF_TRY(sf_gpu_stream_reserve(stream, bytes, 0, error));
    char *staged = stream->staging.address;
    for (sf_pack_task *task = tasks; task < tasks + count; task++) {
        SF_TRY(sf_columns_fill(columns, NULL, task, staged, error));
        SF_TRY(sf_gpu_stream_copy(stream, task->data, staged, task->bytes, error));
        staged += task->bytes;
    }
    return SF_OK;
}

static sf_result pack(sf_packer *packer, void **state, const sf_columns *columns,
                      sf_pack_task *tasks, uint32_t count, sf_task *done, sf_error *error)
{
    gpu_packer *self = SF_CONTAINER_OF(packer, gpu_packer, packer);
    if (!*state)
        SF_TRY(new_lane(self, state, error));
    gpu_lane *lane = *state;
    sf_gpu_stream *stream = &lane->stream;
    lane->done = done;
    sf_result result;
    if (self->module && !self->spec.residency.graph && columns->device_writer &&
        columns->device_writer->copy_count)
        result =
            sf_device_pack(stream, &self->kernels, self->resident, columns, tasks, count, error);
    else
        result = pack_on_host(stream, columns, tasks, count, error);
    if (result == SF_OK) {
        pthread_mutex_lock(&lane->callback_lock);
        result = SF_CU(stream->device, error, cuStreamAddCallback, stream->handle,
                       on_stream_finished, lane, 0);
        pthread_mutex_unlock(&lane->callback_lock);
    }
    if (result == SF_OK)
        return SF_PENDING;
    SF_CU(stream->device, NULL, cuStreamSynchronize, stream->handle);
    return result;
}

static sf_result finish(sf_packer *packer, void *state, sf_error *error)
{
    gpu_lane *lane = state;
    pthread_mutex_lock(&lane->callback_lock);
    sf_result result = sf_device_check(lane->stream.device, "a stream", lane->status, error);
    pthread_mutex_unlock(&lane->callback_lock);
    return result;
}

/* ---- The packer ---- */

static void free_packer(sf_packer *packer)
{
    gpu_packer *self = SF_CONTAINER_OF(packer, gpu_packer, packer);
    if (self->resident)
        sf_resident_release(self->residents, self->resident);
    if (self->module)
        SF_CU(self->device, NULL, cuModuleUnload, self->module);
    sf_device_close(self->device);
    free(self);
}

static sf_result load_kernels(gpu_packer *self, sf_error *error)
{
    const sf_device *device = self->device;
    if (SF_CU(device, error, cuModuleLoadData, &self->module, sf_kernel_image) != SF_OK) {
        sf_error_within(error, "%s; packer \"copy\" needs none",
                        sf_gpu_has_kernels()
                            ? "the kernels do not load on this GPU or driver"
                            : "slotfeedd was built without nvcc, so has no kernels");
        return SF_DEVICE;
    }
    return sf_pack_kernels_find(&self->kernels, device, self->module, error);
}

/* The mode to try. SF_DEVICE_AUTO remains only where the pass may become resident. */
static sf_result check_mode(const sf_device_packer_spec *spec, sf_device_mode *mode,
                            sf_error *error)
{
    bool may_be_resident = spec->residency.blocks || spec->residency.graph;
    *mode = spec->mode == SF_DEVICE_AUTO && !sf_gpu_has_kernels() ? SF_DEVICE_COPY : spec->mode;
    if (!may_be_resident && *mode == SF_DEVICE_RESIDENT)
        return sf_fail(error, SF_INVALID,
                       "only a pass in memory can be resident, and not with shuffled slots: use "
                       "packer staged or copy");
    if (spec->residency.graph && *mode == SF_DEVICE_STAGED)
        return sf_fail(error, SF_INVALID, "a graph cannot be staged: use packer resident or copy");
    if (!may_be_resident && *mode == SF_DEVICE_AUTO)
        *mode = SF_DEVICE_STAGED;
    return SF_OK;
}

static sf_result prepare(gpu_packer *self, sf_error *error)
{
    const sf_device_packer_spec *spec = &self->spec;
    bool is_graph = spec->residency.graph;
    sf_device_mode mode;
    SF_TRY(check_mode(spec, &mode, error));
    sf_device *device;
    SF_TRY(sf_device_open(&spec->uuid, 0, &device, error));
    self->device = device;
    if (mode != SF_DEVICE_COPY)
        SF_TRY(load_kernels(self, error));
    if (mode == SF_DEVICE_AUTO || mode == SF_DEVICE_RESIDENT) {
        sf_result result = sf_resident_acquire(self->residents, spec, &self->resident, error);
        if (result != SF_OK && mode == SF_DEVICE_RESIDENT)
            return result;
        sf_device_mode fallback = is_graph ? SF_DEVICE_COPY : SF_DEVICE_STAGED;
        mode = result == SF_OK ? SF_DEVICE_RESIDENT : fallback;
    }
    if (is_graph && self->resident) {
        SF_TRY(sf_gpu_sampler_open(&self->sampler, self->resident, self->module, error));
        *spec->residency.sampler = &self->sampler.sampler;
    }
    self->packer.name = sf_device_mode_names[mode];
    self->packer.device = self->device;
    self->packer.max_tasks = mode == SF_DEVICE_RESIDENT && !is_graph ? SF_MAX_PACK_TASKS : 1;
    return SF_OK;
}

sf_result sf_gpu_packer_new(const sf_device_packer_spec *spec, sf_resident_set *residents,
                            sf_packer **packer, sf_error *error)
{
    gpu_packer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (gpu_packer){.packer = {.pack = pack,
                                    .finish = finish,
                                    .free_lane = free_lane,
                                    .free = free_packer,
                                    .spare_lanes = SPARE_LANES},
                         .spec = *spec,
                         .residents = residents};
    sf_result result = prepare(self, error);
    if (result == SF_OK)
        *packer = &self->packer;
    else
        free_packer(&self->packer);
    return result;
}
