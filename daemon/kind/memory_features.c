#include "daemon/kind/memory_features.h"

#include "daemon/config/feature/splits.h"
#include "daemon/pass/fit.h"

/* Splits and the fit need the values as they were parsed, so they come before merging. */
sf_result memory_features_add_steps(memory_features *self, pass *base, sf_memory_pass *records,
                                    sf_error *error)
{
    const feature_config *features = &base->dataset->features;
    memory_features_free(self);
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
    if (features->splits.count || features->downsampling.is_on) {
        self->splits = sf_split_step_of(&features->splits, &features->downsampling);
        sf_memory_pass_prepend_step(records, &self->splits.step);
    }
    return SF_OK;
}

void memory_features_free(memory_features *self)
{
    sf_split_step_free(&self->splits);
    sf_side_step_free(&self->side);
}

uint64_t memory_features_bytes(const memory_features *self)
{
    return sf_split_step_bytes(&self->splits) + sf_side_step_bytes(&self->side);
}

json_t *memory_features_describe(const memory_features *self)
{
    const sf_splits *splits = self->splits.splits;
    if (!splits || !splits->count)
        return json_object();
    json_t *sizes = json_object();
    uint64_t left = self->splits.all.count;
    for (size_t i = 0; i < splits->count; i++) {
        sizes = json_merged(
            sizes, OBJECT({splits->at[i].name, count_to_json(self->splits.members[i].count)}));
        left -= self->splits.members[i].count;
    }
    return OBJECT({"splits", sizes}, {"in_no_split", count_to_json(left)});
}

sf_result memory_features_subset(const memory_features *self, const pass *base,
                                 const sf_blocks *blocks, const char *name, sf_subset *subset,
                                 sf_error *error)
{
    const sf_downsampling *downsampling = &base->dataset->features.downsampling;
    uint8_t split;
    SF_TRY(split_find(base->dataset, name, &split, error));
    *subset =
        (sf_subset){.blocks = blocks, .downsampling = downsampling, .marks = self->splits.marks.at};
    if (name || downsampling->is_on)
        subset->members = name ? &self->splits.members[split] : &self->splits.all;
    if (!subset->members || sf_subset_size(subset))
        return SF_OK;
    return subset->members->count
               ? sf_fail(error, SF_DATA, "down-sampling leaves no records")
               : sf_fail(error, SF_DATA, "the split '%s' is empty", name ? name : "");
}
