#include "gpu/packer.h"

#include <stdlib.h>

#include "gpu/image.h"
#include "gpu/sampler.h"
#include "gpu/stream.h"

/* One on the bus and one in kernels, while every worker gathers. */
enum {
    SPARE_LANES = 2
};

typedef struct {
    sf_packer packer;
    sf_device_packer_spec spec;
    sf_resident_set *residents;
    sf_device *device;
    void *module; /* NULL if it only copies */
    sf_kernels kernels;
    sf_resident *resident;
    sf_gpu_sampler sampler;
} gpu_packer;

/* ---- Lanes ---- */

static void free_lane(sf_packer *packer, void *lane)
{
    sf_gpu_stream_free(lane);
}

/* On a thread of the driver's, where CUDA may not be called. Unlike a host function, a stream
 * callback also runs after a fault, so the reader is told rather than left waiting. */
static void on_stream_finished(void *stream, int status, void *argument)
{
    sf_gpu_stream *lane = argument;
    lane->status = status;
    sf_workers_submit(lane->workers, lane->done);
}

static sf_result pack(sf_packer *packer, void **state, const sf_columns *columns,
                      sf_pack_task *tasks, uint32_t count, sf_task *done, sf_error *error)
{
    gpu_packer *self = SF_CONTAINER_OF(packer, gpu_packer, packer);
    if (!*state)
        SF_TRY(sf_gpu_stream_new(self->device, self->spec.workers, state, error));
    sf_gpu_stream *lane = *state;
    lane->done = done;
    sf_result result = self->module && !self->spec.residency.graph
                           ? sf_gpu_stream_launch(lane, &self->kernels, self->resident, columns,
                                                  tasks, count, error)
                           : sf_gpu_stream_copy(lane, columns, tasks, error);
    if (result == SF_OK) {
        pthread_mutex_lock(&lane->ending);
        result = SF_CU(lane->device, error, cuStreamAddCallback, lane->stream, on_stream_finished,
                       lane, 0);
        pthread_mutex_unlock(&lane->ending);
    }
    if (result == SF_OK)
        return SF_PENDING;
    SF_CU(lane->device, NULL, cuStreamSynchronize, lane->stream);
    return result;
}

static sf_result finish(sf_packer *packer, void *state, sf_error *error)
{
    sf_gpu_stream *lane = state;
    pthread_mutex_lock(&lane->ending);
    sf_result result = sf_device_check(lane->device, "a stream", lane->status, error);
    pthread_mutex_unlock(&lane->ending);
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
    sf_kernels *kernels = &self->kernels;
    if (SF_CU(device, error, cuModuleLoadData, &self->module, sf_kernel_image) != SF_OK) {
        sf_error_within(error, "%s; packer \"copy\" needs none",
                        sf_gpu_has_kernels()
                            ? "the kernels do not load on this GPU or driver"
                            : "slotfeedd was built without nvcc, so has no kernels");
        return SF_DEVICE;
    }
    SF_TRY(SF_CU(device, error, cuModuleGetFunction, &kernels->locate, self->module,
                 "sf_locate_kernel"));
    SF_TRY(
        SF_CU(device, error, cuModuleGetFunction, &kernels->scan, self->module, "sf_scan_kernel"));
    return SF_CU(device, error, cuModuleGetFunction, &kernels->copy, self->module,
                 "sf_copy_kernel");
}

/* The mode to try. SF_DEVICE_AUTO remains only where the pass may become resident. */
static sf_result check_mode(const sf_device_packer_spec *spec, sf_device_mode *mode,
                            sf_error *error)
{
    bool may_be_resident = spec->residency.blocks || spec->residency.graph;
    *mode = spec->mode == SF_DEVICE_AUTO && !sf_gpu_has_kernels() ? SF_DEVICE_COPY : spec->mode;
    if (!may_be_resident && *mode == SF_DEVICE_RESIDENT)
        return sf_fail(error, SF_INVALID,
                       "a stream, page views and shuffled slots cannot be resident: use packer "
                       "staged or copy");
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
    self->packer.group = mode == SF_DEVICE_RESIDENT && !is_graph ? SF_MAX_GROUP : 1;
    return SF_OK;
}

sf_result sf_gpu_packer_new(const sf_device_packer_spec *spec, sf_resident_set *residents,
                            sf_packer **packer, sf_error *error)
{
    gpu_packer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (gpu_packer){
        .packer = {.pack = pack,
                   .finish = finish,
                   .free_lane = free_lane,
                   .free = free_packer,
                   .spare_lanes = SPARE_LANES},
        .spec = *spec,
        .residents = residents,
    };
    sf_result result = prepare(self, error);
    if (result == SF_OK)
        *packer = &self->packer;
    else
        free_packer(&self->packer);
    return result;
}
