#include "daemon/kind/mix/config.h"

#include <stdlib.h>
#include <string.h>

sf_result mix_config_read(const json_node *dataset_at, dataset_config *dataset, sf_error *error)
{
    json_node at = cfg_member(dataset_at, "mix");
    mix_config *self = dataset->mode_config = calloc(1, sizeof *self);
    double weights[SF_MAX_MIX_SOURCES];
    size_t count = 0;
    if (!self)
        return sf_fail_memory(error);
    dataset->features.fit_split = SF_NO_SPLIT;
    SF_TRY(cfg_object(
        dataset_at,
        (const char *[]){"mix", "epoch_records", "batch_size", "like", "readers", "admins", NULL},
        error));
    SF_TRY(cfg_object(&at, NULL, error));
    if (!json_object_size(at.value) || json_object_size(at.value) > SF_MAX_MIX_SOURCES)
        return cfg_fail(&at, error, "takes 1 to %d datasets, each with its weight",
                        SF_MAX_MIX_SOURCES);
    for (void *each = json_object_iter(at.value); each;
         each = json_object_iter_next(at.value, each), count++) {
        json_node weight = cfg_member(&at, self->names[count] = json_object_iter_key(each));
        SF_TRY(cfg_number(weight, &weights[count], error));
        if (weights[count] <= 0)
            return cfg_fail(&weight, error, "must be above 0");
    }
    if (!sf_mix_pattern_make(&self->pattern, weights, count))
        return sf_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        json_node weight = cfg_member(&at, self->names[i]);
        if (!self->pattern.weights[i])
            return cfg_fail(&weight, error, "must be at least a millionth of the weights' sum");
    }
    SF_TRY(config_memory_add(self->pattern.period * (1 + sizeof(uint32_t)), error));
    return cfg_integer(cfg_member(dataset_at, "epoch_records"), 1, 1ULL << 53, &self->epoch_records,
                       error);
}

void mix_config_free(void *mode_config)
{
    sf_mix_pattern_free(&((mix_config *)mode_config)->pattern);
    free(mode_config);
}

static bool is_alike(const sf_slot *one, const sf_slot *other)
{
    return other && sf_slot_is_served(other) && one->kind == other->kind &&
           one->dense == other->dense && one->rank == other->rank &&
           memcmp(one->shape, other->shape, one->rank * sizeof *one->shape) == 0;
}

static sf_result has_slots_of(const dataset_config *model, const dataset_config *other,
                              sf_error *error)
{
    for (size_t i = 0; i < model->schema.slots.count; i++) {
        const sf_slot *slot = &model->schema.slots.at[i];
        if (sf_slot_is_served(slot) && !is_alike(slot, sf_schema_find(&other->schema, slot->name)))
            return sf_fail(
                error, SF_INVALID,
                "dataset '%s' has the slot '%s', and '%s' has none of that type and shape",
                model->name, slot->name, other->name);
    }
    return SF_OK;
}

static sf_result check_alone(const dataset_config *source, sf_error *error)
{
    const feature_config *features = &source->features;
    if (!dataset_can(source, CAN_BE_MIXED))
        return sf_fail(error, SF_INVALID, "'%s' is %s, and a source needs the mode memory or disk",
                       source->name, source->mode->noun);
    if (source->share.is_on || source->load_spec.format_spec.rules.split_lines ||
        features->histories.count || features->downsampling.is_on)
        return sf_fail(error, SF_INVALID,
                       "a source has no share, input_type 1, histories or downsample");
    if (sf_schema_find(&source->schema, SOURCE_COLUMN))
        return sf_fail(error, SF_INVALID,
                       "its slot '" SOURCE_COLUMN "' has the name of the mixture's own column");
    return SF_OK;
}

sf_result mix_check_source(const dataset_config *first, const dataset_config *other,
                           sf_error *error)
{
    const feature_config *ours = &first->features, *theirs = &other->features;
    json_t *join = json_object_get(first->definition, "join"),
           *own = json_object_get(other->definition, "join");
    SF_TRY(check_alone(other, error));
    SF_TRY(has_slots_of(first, other, error));
    SF_TRY(has_slots_of(other, first, error));
    if (join != own && !json_equal(join, own))
        return sf_fail(error, SF_INVALID, "'%s' and '%s' must have the same \"join\"", first->name,
                       other->name);
    if (first != other && (ours->fitted.count || theirs->fitted.count) &&
        (ours->fitted.count != theirs->fitted.count || !ours->fit_file || !theirs->fit_file ||
         strcmp(ours->fit_file, theirs->fit_file) != 0))
        return sf_fail(
            error, SF_INVALID,
            "the ids and scales of '%s' and '%s' would differ: give them the same fitted slots, "
            "and one \"file\" in \"fit\"",
            first->name, other->name);
    return SF_OK;
}

sf_result mix_config_link(const json_node *dataset_at, const config *top, dataset_config *dataset,
                          sf_error *error)
{
    const mix_config *self = dataset->mode_config;
    const dataset_config *first = config_dataset(top, self->names[0], NULL);
    json_node at = cfg_member(dataset_at, "mix");
    for (size_t i = 0; i < self->pattern.count; i++) {
        json_node member = cfg_member(&at, self->names[i]);
        const dataset_config *source = config_dataset(top, self->names[i], NULL);
        if (!source)
            return cfg_fail(&member, error, "there is no such dataset");
        if (mix_check_source(first, source, error) != SF_OK) {
            cfg_prefix_path(&member, error);
            return SF_INVALID;
        }
    }
    return SF_OK;
}
