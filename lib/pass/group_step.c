#include "pass/group_step.h"

static size_t count_stripes(void *context)
{
    return sf_count_stripes(((sf_group_step *)context)->data);
}

static sf_result make_all_first(void *context, size_t lane, size_t stripe, sf_error *error)
{
    sf_group_step *self = context;
    const uint8_t *labels = self->labels->at;
    for (sf_slice left = sf_stripe_of(self->data, stripe); left.first < left.stop; left.first++)
        ((uint8_t *)self->flags.at)[left.first] =
            (labels ? labels[left.first] : SF_NO_SPLIT) | SF_IN_WHOLE;
    return SF_OK;
}

static void link_records(void *context, const sf_event *events, size_t count, uint64_t first)
{
    sf_group_step *self = context;
    uint8_t *flags = self->flags.at;
    uint32_t *next = self->next.at, last[SF_MAX_SPLITS + 1]; /* by set; plus 1 */
    memset(last, 0, (self->splits->count + 1) * sizeof *last);
    for (size_t i = 0; i < count; i++) {
        uint32_t record = events[i].record;
        size_t set = sf_set_of(self->splits, flags[record] & (SF_IN_WHOLE - 1));
        if (last[set]) { // NOLINT(clang-analyzer-core.uninitialized.Branch): it has been cleared
            next[last[set] - 1] = record;
            flags[record] = SF_IN_NO_SET;
        }
        last[set] = record + 1;
    }
}

static size_t count_sets(void *context)
{
    return ((sf_group_step *)context)->splits->count + 1;
}

static sf_result list_firsts(void *context, size_t lane, size_t set, sf_error *error)
{
    sf_group_step *self = context;
    return sf_member_sets_find(&self->firsts, self->splits, set, self->flags.at,
                               self->data->blocks.records, self->data->pool, error);
}

static sf_result begin(sf_group_step *self, sf_pass_data *data, sf_error *error)
{
    uint64_t records = data->blocks.records;
    self->data = data;
    self->sort = (sf_event_sort){.data = data,
                                 .scratch = &self->scratch,
                                 .by = self->by,
                                 .order.slot = SF_NO_SLOT,
                                 .visit = link_records,
                                 .context = self};
    SF_TRY(sf_check_record_numbers(data, error));
    SF_TRY(sf_region_allocate(&self->flags, data->pool, SF_PASSES, records, error));
    SF_TRY(
        sf_region_allocate(&self->next, data->pool, SF_PASSES, records * sizeof(uint32_t), error));
    return sf_step_scratch_open(&self->scratch, data, error);
}

static sf_result next(sf_pass_step *step, sf_pass_data *data, unsigned iteration,
                      sf_step_work *work, sf_error *error)
{
    static const sf_phase flagging[] = {{.count = count_stripes, .work = make_all_first}, {0}};
    static const sf_phase listing[] = {{.count = count_sets, .work = list_firsts}, {0}};
    sf_group_step *self = SF_CONTAINER_OF(step, sf_group_step, step);
    if (iteration == 0)
        SF_TRY(begin(self, data, error));
    const sf_step_work iterations[] = {{flagging, self, self->scratch.count},
                                       {sf_event_sort_phases, &self->sort, self->scratch.count},
                                       {listing, self, self->scratch.count},
                                       {0}};
    *work = iterations[iteration];
    return SF_OK;
}

static void finish(sf_pass_step *step, sf_pass_data *data, bool succeeded)
{
    sf_group_step *self = SF_CONTAINER_OF(step, sf_group_step, step);
    sf_event_sort_free(&self->sort);
    sf_step_scratch_close(&self->scratch);
    sf_region_free(&self->flags);
}

sf_group_step sf_group_step_of(uint32_t by, const sf_splits *splits, const sf_region *labels)
{
    static const sf_pass_step_ops ops = {.next = next, .finish = finish};
    return (sf_group_step){.step.ops = &ops, .by = by, .splits = splits, .labels = labels};
}

void sf_group_step_free(sf_group_step *self)
{
    sf_region_free(&self->next);
    sf_member_sets_free(&self->firsts);
}

uint64_t sf_group_step_bytes(const sf_group_step *self)
{
    return self->next.bytes + sf_member_sets_bytes(&self->firsts);
}
