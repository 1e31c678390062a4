#include "pass/fit_step.h"

static sf_result add_passing(const sf_rewriter *rewriter, const sf_block *block, sf_arrays *scratch,
                             sf_builder *out, sf_error *error)
{
    const sf_fit_step *self = SF_CONTAINER_OF(rewriter, const sf_fit_step, rewriter);
    sf_record_choice choice = {.splits = self->split == SF_NO_SPLIT ? NULL : self->splits,
                               .split = self->split};
    return sf_block_fit(block, choice, NULL, scratch, self->fitter, error);
}

static size_t count_blocks(void *context)
{
    return ((sf_fit_step *)context)->blocks.count;
}

typedef struct {
    sf_fit_step *step;
    sf_lane_scratch *lane;
} fitting_lane;

static sf_result add_listed(void *context, const sf_listed_block *listed, sf_error *error)
{
    sf_fit_step *self = ((fitting_lane *)context)->step;
    sf_lane_scratch *lane = ((fitting_lane *)context)->lane;
    sf_record_choice choice = {.labels = self->split == SF_NO_SPLIT ? NULL : listed->labels,
                               .split = self->split};
    sf_result result = sf_block_fit(listed->block, choice, self->scratch.wanted, &lane->arrays,
                                    self->fitter, error);
    return sf_tracker_explain(&lane->tracker, result, error);
}

static sf_result add_block(void *context, size_t lane, size_t nth, sf_error *error)
{
    sf_fit_step *self = context;
    return self->blocks.visit(&self->blocks, nth, add_listed,
                              &(fitting_lane){self, &self->scratch.lanes[lane]}, error);
}

static size_t count_slots(void *context)
{
    return ((sf_fit_step *)context)->fitted->count;
}

static sf_result finish_slot(void *context, size_t lane, size_t nth, sf_error *error)
{
    return sf_fitter_finish_slot(((sf_fit_step *)context)->fitter, nth, error);
}

static sf_result hand_over(void *context, size_t lane, size_t item, sf_error *error)
{
    sf_fit_step *self = context;
    return self->done(self, self->fitter, error);
}

static const sf_phase phases[] = {
    {.count = count_blocks, .work = add_block},
    {.count = count_slots, .work = finish_slot},
    {.work = hand_over},
    {0},
};

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    sf_fit_step *self = SF_CONTAINER_OF(step, sf_fit_step, step);
    if (iteration > 0)
        return SF_OK;
    self->blocks = self->source
                       ? *self->source
                       : sf_block_list_of(&data->blocks, self->labels ? self->labels->at : NULL);
    SF_TRY(sf_step_scratch_open(&self->scratch, data, error));
    for (size_t i = 0; i < self->fitted->count; i++)
        self->scratch.wanted[sf_fitted_slot_of(self->fitted, i)->field] = true;
    *work = (sf_step_work){.phases = phases, .context = self, .lanes = self->scratch.count};
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_fit_step_close(SF_CONTAINER_OF(step, sf_fit_step, step));
}

sf_result sf_fit_step_open(sf_fit_step *self, sf_pool *pool, size_t lanes, sf_error *error)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    self->step.ops = &ops;
    self->rewriter.run = add_passing;
    return sf_fitter_new(self->fitted, self->earlier, pool, lanes, &self->fitter, error);
}

void sf_fit_step_close(sf_fit_step *self)
{
    sf_step_scratch_close(&self->scratch);
    sf_fitter_free(self->fitter);
    self->fitter = NULL;
}
