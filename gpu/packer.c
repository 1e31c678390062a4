#include "gpu/packer.h"

#include <stdlib.h>

#include "gpu/copiers.h"
#include "gpu/device_pack.h"
#include "gpu/sampler.h"
#include "gpu/waiter.h"

/* One lane can be copying and another in kernels while every worker gathers. */
enum {
    SPARE_LANES = 2
};

typedef struct {
    sf_packer packer;
    sf_device_packer_spec spec;
    sf_card *card;
    sf_pack_kernels kernels; /* zeros in the mode "copy" */
    sf_waiter waiter;
    sf_resident *resident;
    sf_gpu_sampler sampler;
} gpu_packer;

/* ---- Lanes ---- */

typedef struct {
    sf_gpu_stream stream;
    sf_awaited end;
} gpu_lane;

static sf_result new_lane(const gpu_packer *self, void **out, sf_error *error)
{
    gpu_lane *lane = *out = calloc(1, sizeof *lane);
    if (!lane)
        return sf_fail_memory(error);
    return sf_gpu_stream_open(&lane->stream, self->card->device, self->spec.pool, error);
}

static void free_lane(sf_packer *packer, void *state)
{
    gpu_lane *lane = state;
    sf_gpu_stream_close(&lane->stream);
    free(lane);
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
    sf_result result;
    if (self->kernels.copy && !self->spec.residency.graph && columns->device_writer &&
        columns->device_writer->copy_count)
        result =
            sf_device_pack(stream, &self->kernels, self->resident, columns, tasks, count, error);
    else
        result = pack_on_host(stream, columns, tasks, count, error);
    if (result != SF_OK) {
        sf_gpu_stream_wait(stream, NULL);
        return result;
    }
    lane->end = (sf_awaited){.fence = {stream->device, stream->handle, NULL}, .then = done};
    sf_waiter_add(&self->waiter, &lane->end);
    return SF_PENDING;
}

static sf_result finish(sf_packer *packer, void *state, sf_error *error)
{
    const gpu_lane *lane = state;
    return sf_driver_check(&packer->device->driver, "a stream", lane->end.status, error);
}

/* ---- The packer ---- */

static void free_packer(sf_packer *packer)
{
    gpu_packer *self = SF_CONTAINER_OF(packer, gpu_packer, packer);
    sf_waiter_stop(&self->waiter);
    sf_resident_release(self->card, self->resident);
    free(self);
}

static sf_result check_mode(const sf_device_packer_spec *spec, sf_error *error)
{
    if (spec->mode == SF_DEVICE_RESIDENT && !spec->residency.blocks && !spec->residency.graph)
        return sf_fail(error, SF_INVALID,
                       "only a pass in memory can be resident, and not with shuffled slots: use "
                       "packer staged or copy");
    if (spec->mode == SF_DEVICE_STAGED && spec->residency.graph)
        return sf_fail(error, SF_INVALID, "a graph cannot be staged: use packer resident or copy");
    return SF_OK;
}

static sf_result make_resident(gpu_packer *self, sf_error *error)
{
    const sf_residency *what = &self->spec.residency;
    sf_copier copier = what->graph ? sf_graph_copier(what->graph) : sf_blocks_copier(what->blocks);
    SF_TRY(sf_resident_acquire(self->card, &self->spec, &copier, &self->resident, error));
    if (!what->graph)
        return SF_OK;
    SF_TRY(sf_gpu_sampler_open(&self->sampler, self->resident, self->card->module, self->spec.pool,
                               error));
    *what->sampler = &self->sampler.sampler;
    return SF_OK;
}

static sf_result try_mode(gpu_packer *self, sf_device_mode mode, sf_error *error)
{
    self->kernels = (sf_pack_kernels){0};
    if (mode != SF_DEVICE_COPY) {
        SF_TRY(sf_card_load_kernels(self->card, error));
        SF_TRY(sf_pack_kernels_find(&self->kernels, self->card->device, self->card->module, error));
    }
    if (mode == SF_DEVICE_RESIDENT)
        SF_TRY(make_resident(self, error));
    self->packer.name = sf_device_mode_names[mode];
    self->packer.max_tasks = self->resident && !self->spec.residency.graph ? SF_MAX_PACK_TASKS : 1;
    return SF_OK;
}

/* A pass that is over resident_limit is no fault, and gets no warning. */
static sf_result choose_mode(gpu_packer *self, sf_error *error)
{
    if (self->spec.mode != SF_DEVICE_AUTO) {
        SF_TRY(check_mode(&self->spec, error));
        return try_mode(self, self->spec.mode, error);
    }
    sf_result result = SF_INVALID;
    for (sf_device_mode mode = SF_DEVICE_RESIDENT; result != SF_OK && mode <= SF_DEVICE_COPY;
         mode++) {
        self->spec.mode = mode;
        if ((result = check_mode(&self->spec, error)) == SF_OK)
            result = try_mode(self, mode, error);
        if (result == SF_DEVICE)
            self->packer.warning = *error;
    }
    return result;
}

sf_result sf_gpu_packer_new(const sf_device_packer_spec *spec, sf_card *card, sf_packer **packer,
                            sf_error *error)
{
    gpu_packer *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (gpu_packer){.packer = {.pack = pack,
                                    .finish = finish,
                                    .free_lane = free_lane,
                                    .free = free_packer,
                                    .device = card->device,
                                    .spare_lanes = SPARE_LANES},
                         .spec = *spec,
                         .card = card};
    sf_result result = choose_mode(self, error);
    if (result == SF_OK)
        result = sf_waiter_start(&self->waiter, spec->workers, error);
    if (result == SF_OK)
        *packer = &self->packer;
    else
        free_packer(&self->packer);
    return result;
}
