#include "pass/split_step.h"

static sf_slice stripe_of(const sf_split_step *self, size_t stripe)
{
    return sf_stripe_of(self->data, stripe);
}

static size_t count_stripes(void *context)
{
    return sf_count_stripes(((sf_split_step *)context)->data);
}

/* ---- Labels ---- */

static sf_result label(void *context, size_t lane, size_t stripe, sf_error *error)
{
    sf_split_step *self = context;
    const sf_arrays *arrays = &self->scratch.lanes[lane].arrays;
    for (sf_slice left = stripe_of(self, stripe); left.first < left.stop;
         left.first += arrays->rows) {
        SF_TRY(sf_step_scratch_read(&self->scratch, lane, &self->data->blocks, left.first,
                                    left.stop, error));
        sf_split_label(self->splits, self->split, arrays, left.first,
                       (uint8_t *)self->labels.at + left.first);
    }
    return SF_OK;
}

static void take_last(void *context, const sf_event *events, size_t count, uint64_t first)
{
    sf_split_step *self = context;
    uint8_t *labels = self->labels.at;
    for (uint64_t left = self->splits->at[self->split].last; left && count--;) {
        if (labels[events[count].record] == SF_CANDIDATE) {
            labels[events[count].record] = (uint8_t)self->split;
            left--;
        }
    }
}

static sf_result drop_candidates(void *context, size_t lane, size_t stripe, sf_error *error)
{
    uint8_t *labels = ((sf_split_step *)context)->labels.at;
    for (sf_slice left = stripe_of(context, stripe); left.first < left.stop; left.first++)
        labels[left.first] = labels[left.first] == SF_CANDIDATE ? SF_NO_SPLIT : labels[left.first];
    return SF_OK;
}

/* ---- Marks and members ---- */

static sf_result mark(void *context, size_t lane, size_t stripe, sf_error *error)
{
    sf_split_step *self = context;
    const sf_downsampling *downsampling = self->downsampling;
    const sf_arrays *arrays = &self->scratch.lanes[lane].arrays;
    for (sf_slice left = stripe_of(self, stripe); downsampling->is_on && left.first < left.stop;
         left.first += arrays->rows) {
        SF_TRY(sf_step_scratch_read(&self->scratch, lane, &self->data->blocks, left.first,
                                    left.stop, error));
        const uint8_t *labels = (uint8_t *)self->labels.at + left.first;
        uint8_t *marks = (uint8_t *)self->marks.at + left.first;
        for (size_t row = 0; row < arrays->rows; row++)
            marks[row] = downsampling->split == SF_NO_SPLIT || labels[row] == downsampling->split;
        sf_conditions_test(downsampling->where, self->splits->schema, arrays, marks);
    }
    return SF_OK;
}

static size_t count_sets(void *context)
{
    return ((sf_split_step *)context)->splits->count + 1;
}

static sf_result list_members(void *context, size_t lane, size_t set, sf_error *error)
{
    sf_split_step *self = context;
    sf_members *members = &self->members.of[set];
    members->count = self->data->blocks.records;
    if (set < self->splits->count)
        SF_TRY(sf_member_sets_find(&self->members, self->splits, set, self->labels.at,
                                   members->count, self->data->pool, error));
    const uint8_t *marks = self->marks.at;
    uint64_t marked = 0;
    for (uint64_t i = 0; marks && i < members->count; i++)
        marked += marks[sf_member(members, i)];
    members->marked = marked;
    return SF_OK;
}

/* ---- The step. Each split has three iterations: label, sort, and drop the other candidates. ----
 */

static const sf_phase labelling[] = {{.count = count_stripes, .work = label}, {0}};
static const sf_phase dropping[] = {{.count = count_stripes, .work = drop_candidates}, {0}};
static const sf_phase listing[] = {
    {.count = count_stripes, .work = mark}, {.count = count_sets, .work = list_members}, {0}};

static sf_result skip(void *context, size_t lane, size_t item, sf_error *error)
{
    return SF_OK;
}
static const sf_phase nothing[] = {{.work = skip}, {0}};

static sf_result begin(sf_split_step *self, sf_pass_data *data, sf_error *error)
{
    uint64_t records = data->blocks.records;
    self->data = data;
    SF_TRY(sf_check_record_numbers(data, error));
    SF_TRY(sf_region_allocate(&self->labels, data->pool, SF_PASSES, records, error));
    memset(self->labels.at, SF_NO_SPLIT, records);
    if (self->downsampling->is_on)
        SF_TRY(sf_region_allocate(&self->marks, data->pool, SF_PASSES, records, error));
    return sf_step_scratch_open(&self->scratch, data, error);
}

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    sf_split_step *self = SF_CONTAINER_OF(step, sf_split_step, step);
    const sf_splits *splits = self->splits;
    if (iteration == 0)
        SF_TRY(begin(self, data, error));
    if (iteration > 3 * splits->count)
        return SF_OK;
    sf_event_sort_free(&self->sort);
    memset(self->scratch.wanted, 0, splits->schema->field_count);
    *work = (sf_step_work){.phases = nothing, .context = self, .lanes = self->scratch.count};
    self->split = iteration / 3;
    const sf_split *split = self->split < splits->count ? &splits->at[self->split] : NULL;
    if (!split) {
        sf_conditions_want(self->downsampling->where, splits->schema, self->scratch.wanted);
        work->phases = listing;
    } else if (iteration % 3 == 0) {
        sf_split_want(splits, self->split, self->scratch.wanted);
        work->phases = labelling;
    } else if (split->last && iteration % 3 == 1) {
        self->sort = (sf_event_sort){.data = data,
                                     .scratch = &self->scratch,
                                     .by = split->by,
                                     .order = split->order,
                                     .visit = take_last,
                                     .context = self};
        work->phases = sf_event_sort_phases;
        work->context = &self->sort;
    } else if (split->last) {
        work->phases = dropping;
    }
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_split_step *self = SF_CONTAINER_OF(step, sf_split_step, step);
    sf_event_sort_free(&self->sort);
    sf_step_scratch_close(&self->scratch);
}

sf_split_step sf_split_step_of(const sf_splits *splits, const sf_downsampling *downsampling)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    return (sf_split_step){.step.ops = &ops, .splits = splits, .downsampling = downsampling};
}

void sf_split_step_free(sf_split_step *self)
{
    sf_region_free(&self->labels);
    sf_region_free(&self->marks);
    sf_member_sets_free(&self->members);
}

uint64_t sf_split_step_bytes(const sf_split_step *self)
{
    return self->labels.bytes + self->marks.bytes + sf_member_sets_bytes(&self->members);
}
