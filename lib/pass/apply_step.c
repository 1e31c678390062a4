#include "pass/apply_step.h"

#include <stdlib.h>

#define WAVE_BYTES (32 * SF_MIB) /* for each lane */

static size_t count_wave(void *context)
{
    const sf_apply_step *self = context;
    return self->wave.stop - self->wave.first;
}

static sf_result rewrite(void *context, size_t lane_number, size_t item, sf_error *error)
{
    sf_apply_step *self = context;
    sf_lane_scratch *lane = &self->scratch.lanes[lane_number];
    const sf_block **block = &self->blocks[self->wave.first + item];
    sf_result result = sf_block_finish(*block, (sf_record_choice){0}, self->applier, self->kept,
                                       &lane->arrays, lane->builder, error);
    SF_TRY(sf_tracker_explain(&lane->tracker, result, error));
    return sf_builder_seal_into(lane->builder, &self->data->new_arenas[lane_number], block, error);
}

static sf_result end_wave(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_apply_step *self = context;
    sf_pass_data *data = self->data;
    size_t count = data->blocks.count, done = self->wave.stop;
    if (done == count)
        return sf_pass_data_replace(data, self->blocks, count, error);
    for (size_t i = 0; i < data->lanes; i++)
        sf_arena_list_free_unneeded(&data->arenas[i], (const void *const *)self->blocks + done,
                                    count - done);
    return SF_OK;
}

/* On a worker, where reading a cache file that has been cut is no crash. */
static sf_result choose_wave(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_apply_step *self = context;
    self->wave.first = self->wave.stop;
    for (uint64_t bytes = 0;
         self->wave.stop < self->data->blocks.count && bytes < WAVE_BYTES * self->scratch.count;)
        bytes += self->blocks[self->wave.stop++]->bytes;
    return SF_OK;
}

static const sf_phase phases[] = {
    {.work = choose_wave}, {.count = count_wave, .work = rewrite}, {.work = end_wave}, {0}};

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    sf_apply_step *self = SF_CONTAINER_OF(step, sf_apply_step, step);
    if (self->wave.stop == data->blocks.count)
        return SF_OK;
    if (iteration == 0) {
        self->data = data;
        SF_TRY(sf_step_scratch_open(&self->scratch, data, error));
        if (!(self->blocks = calloc(data->blocks.count, sizeof(sf_block *))))
            return sf_fail_memory(error);
        for (size_t i = 0; i < data->blocks.count; i++)
            self->blocks[i] = data->blocks.index.refs[i].block;
    }
    *work = (sf_step_work){.phases = phases, .context = self, .lanes = self->scratch.count};
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_apply_step *self = SF_CONTAINER_OF(step, sf_apply_step, step);
    sf_step_scratch_close(&self->scratch);
    free(self->blocks);
}

sf_apply_step sf_apply_step_of(const sf_fit_applier *applier, const bool *kept)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    return (sf_apply_step){.step.ops = &ops, .applier = applier, .kept = kept};
}
