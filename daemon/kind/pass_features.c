#include "daemon/kind/pass_features.h"

#include "daemon/config/feature/histories.h"
#include "daemon/config/feature/splits.h"
#include "daemon/pass/fit.h"

void pass_features_add_event_steps(pass_features *self, const pass *base, sf_memory_pass *records)
{
    const feature_config *features = &base->dataset->features;
    for (size_t i = 0; i < features->histories.count; i++) {
        sf_history *history = &self->histories[self->history_count++];
        *history =
            sf_history_of(&features->histories.at[i].spec, &features->splits, &self->splits.labels);
        sf_memory_pass_prepend_step(records, &history->sort_step);
        sf_memory_pass_add_step(records, &history->copy_step);
    }
    if (features->groups.is_on) {
        self->groups =
            sf_group_step_of(features->groups.key, &features->splits, &self->splits.labels);
        sf_memory_pass_prepend_step(records, &self->groups.step);
    }
}

/* Steps that need the values as they were parsed come first, and so are added last. */
sf_result pass_features_add_steps(pass_features *self, pass *base, sf_memory_pass *records,
                                  sf_error *error)
{
    const feature_config *features = &base->dataset->features;
    pass_features_free(self);
    if (features->side_keys.count) {
        self->side =
            sf_side_step_of(features->side_keys.at, features->side_keys.count, &features->miss);
        base->side = &self->side;
        sf_memory_pass_add_step(records, &self->side.step);
    }
    if (features->fitted.count) {
        self->apply = sf_apply_step_of(&base->fit.applier, features->kept);
        sf_memory_pass_prepend_step(records, &self->apply.step);
    }
    if (features->fitted.count && !base->fit.stored) {
        SF_TRY(pass_fit_open_step(base, &self->splits.labels, error));
        sf_memory_pass_prepend_step(records, &base->fit.step.step);
    }
    if (!base->dataset->share.is_on)
        pass_features_add_event_steps(self, base, records);
    if (features->splits.count || features->downsampling.is_on) {
        self->splits = sf_split_step_of(&features->splits, &features->downsampling);
        sf_memory_pass_prepend_step(records, &self->splits.step);
    }
    return SF_OK;
}

void pass_features_free(pass_features *self)
{
    sf_split_step_free(&self->splits);
    sf_side_step_free(&self->side);
    sf_group_step_free(&self->groups);
    while (self->history_count)
        sf_history_free(&self->histories[--self->history_count]);
}

uint64_t pass_features_bytes(const pass_features *self)
{
    uint64_t bytes = sf_split_step_bytes(&self->splits) + sf_side_step_bytes(&self->side) +
                     sf_group_step_bytes(&self->groups);
    for (size_t i = 0; i < self->history_count; i++)
        bytes += sf_history_bytes(&self->histories[i]);
    return bytes;
}

size_t pass_features_count_units(const pass_features *self, uint64_t counts[MAX_UNITS])
{
    size_t count = 0;
    for (; count < self->history_count; count++)
        counts[count] = self->histories[count].users.of[self->histories[count].splits->count].count;
    if (self->groups.splits)
        counts[count++] = self->groups.firsts.of[self->groups.splits->count].count;
    return count;
}

static json_t *splits_to_json(const sf_split_step *step)
{
    const sf_splits *splits = step->splits;
    if (!splits || !splits->count)
        return json_object();
    json_t *sizes = json_object();
    uint64_t left = step->members.of[splits->count].count;
    for (size_t i = 0; i < splits->count; i++) {
        sizes = json_merged(sizes,
                            OBJECT({splits->at[i].name, count_to_json(step->members.of[i].count)}));
        left -= step->members.of[i].count;
    }
    return OBJECT({"splits", sizes}, {"in_no_split", count_to_json(left)});
}

json_t *pass_features_describe(const pass_features *self)
{
    const sf_group_step *groups = &self->groups;
    json_t *histories = json_object();
    for (const sf_history *each = self->histories; each < self->histories + self->history_count;
         each++)
        histories = json_merged(
            histories,
            OBJECT({each->spec->name,
                    OBJECT({"sequences", count_to_json(each->users.of[each->splits->count].count)},
                           {"bytes", count_to_json(sf_history_bytes(each))})}));
    return json_merged(
        splits_to_json(&self->splits),
        OBJECT({"histories", histories},
               {"groups", groups->splits
                              ? count_to_json(groups->firsts.of[groups->splits->count].count)
                              : json_null()}));
}

sf_result pass_features_history(const pass_features *self, const pass *base,
                                const history_config *wanted, const sf_history **history,
                                sf_error *error)
{
    if (!self->history_count)
        return sf_fail(error, SF_INVALID,
                       "this is one host's share, and history '%s' needs each user's events on one "
                       "host: run slotfeed-exchange first",
                       wanted->spec.name);
    *history = &self->histories[wanted - base->dataset->features.histories.at];
    return SF_OK;
}

/* Puts users or groups in place of the records. */
static sf_result choose_unit(const pass_features *self, const pass *base,
                             const reader_params *params, reader_rows *rows, sf_error *error)
{
    const dataset_config *dataset = base->dataset;
    const char *name = params->sequences;
    const history_config *history = name ? history_find(dataset, name, strlen(name)) : NULL;
    if (name && params->grouped)
        return sf_fail(error, SF_INVALID, "a reader has sequences or is grouped, not both");
    if (name && !history)
        return sf_fail(error, SF_NOT_FOUND, "sequences: dataset '%s' has no history '%s'",
                       dataset->name, name);
    if (!name && !dataset->features.groups.is_on)
        return sf_fail(error, SF_INVALID, "grouped needs a dataset with \"groups\"");
    if (!name && params->n_shuffle_slots && dataset->features.groups.once_count)
        return sf_fail(error, SF_INVALID, "shuffle_slots cannot go with groups that have \"once\"");
    if (!name && !self->groups.splits)
        return sf_fail(error, SF_INVALID,
                       "this is one host's share, and a group must be on one host: run "
                       "slotfeed-exchange first");
    if (rows->subset.members && rows->subset.members->marked)
        return sf_fail(error, SF_INVALID,
                       "sequences and groups are whole, and these records are down-sampled");
    if (history)
        SF_TRY(pass_features_history(self, base, history, &rows->sequences, error));
    const sf_member_sets *sets = history ? &rows->sequences->users : &self->groups.firsts;
    rows->subset.members = &sets->of[sf_set_of(&dataset->features.splits, rows->split)];
    rows->are_groups = !history;
    rows->digest = history ? history->digest : dataset->features.groups.digest;
    rows->unit = history ? (size_t)(rows->sequences - self->histories) : self->history_count;
    if (history && !rows->subset.members->count && !base->hosts)
        return sf_fail(error, SF_DATA, "sequences: no user has two events of history '%s'%s", name,
                       params->split ? " in this split" : "");
    return SF_OK;
}

sf_result pass_features_rows(const pass_features *self, const pass *base, const sf_blocks *blocks,
                             const reader_params *params, reader_rows *rows, sf_error *error)
{
    const feature_config *features = &base->dataset->features;
    sf_subset *subset = &rows->subset;
    *rows = (reader_rows){.subset = {.blocks = blocks,
                                     .downsampling = &features->downsampling,
                                     .marks = self->splits.marks.at},
                          .unit = NO_UNIT};
    SF_TRY(split_find(base->dataset, params->split, &rows->split, error));
    if (params->split || features->downsampling.is_on)
        subset->members = &self->splits.members.of[sf_set_of(&features->splits, rows->split)];
    if (subset->members && !sf_subset_size(subset))
        return subset->members->count ? sf_fail(error, SF_DATA, "down-sampling leaves no records")
                                      : sf_fail(error, SF_DATA, "the split '%s' is empty",
                                                params->split ? params->split : "");
    return params->sequences || params->grouped ? choose_unit(self, base, params, rows, error)
                                                : SF_OK;
}
