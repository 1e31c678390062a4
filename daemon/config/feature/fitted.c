#include "daemon/config/feature/fitted.h"

#include <stdlib.h>

#include "daemon/config/feature/hidden.h"
#include "daemon/config/feature/splits.h"

#define MAX_QUANTILES 65536

static bool is_fitted(const dataset_config *dataset, uint32_t slot)
{
    const json_t *standardize = slot_key(dataset, slot, "standardize");
    return slot_at(dataset, slot)->used &&
           (slot_key(dataset, slot, "vocabulary") || (standardize && !json_is_false(standardize)) ||
            json_is_object(slot_key(dataset, slot, "buckets")));
}

const sf_fitted_slot *fitted_find(const dataset_config *dataset, uint32_t slot)
{
    const sf_fitted_slots *fitted = &dataset->features.fitted;
    size_t first = 0;
    for (size_t left = fitted->count; left > 1; left -= left / 2)
        first += fitted->at[first + left / 2].slot <= slot ? left / 2 : 0;
    return fitted->count && fitted->at[first].slot == slot ? &fitted->at[first] : NULL;
}

/* ---- Slots ---- */

static sf_result read_vocabulary(const json_node *element, const sf_slot *slot,
                                 sf_fitted_slot *fitted, sf_error *error)
{
    json_node at = cfg_member(element, "vocabulary");
    if (slot->kind != SF_IDS || cfg_member(element, "buckets").value ||
        cfg_member(element, "standardize").value || cfg_member(element, "max_id").value)
        return cfg_fail(&at, error, "is for a uint64 slot without buckets, standardize or max_id");
    fitted->min_count = 1;
    fitted->max_size = UINT64_MAX;
    if (json_is_string(at.value))
        return SF_OK;
    if (!json_is_object(at.value))
        return cfg_fail(
            &at, error,
            "must be an object, such as {} or {\"min_count\": 2}, or another slot's name");
    SF_TRY(cfg_object(&at, (const char *[]){"min_count", "max_size", NULL}, error));
    SF_TRY(cfg_integer(cfg_member(&at, "min_count"), 1, 1ULL << 53, &fitted->min_count, error));
    return cfg_integer(cfg_member(&at, "max_size"), 1, SF_MAX_TOKENS, &fitted->max_size, error);
}

static sf_result read_scaling(const json_node *element, const sf_slot *slot, sf_fitted_slot *fitted,
                              sf_error *error)
{
    json_node standardize = cfg_member(element, "standardize"),
              buckets = cfg_member(element, "buckets");
    json_node quantiles = cfg_member(&buckets, "quantiles");
    bool standardizes = false;
    SF_TRY(cfg_boolean(standardize, &standardizes, error));
    fitted->kind = standardizes ? SF_STANDARDIZE : SF_QUANTILES;
    fitted->columns = sf_slot_is_fixed(slot) ? slot->width : 1;
    if (slot->non_finite)
        return cfg_fail(element, error,
                        "a fitted slot cannot be non_finite; list \"nan\" in \"missing\"");
    if (standardizes && (slot->kind != SF_FLOATS || buckets.value))
        return cfg_fail(&standardize, error,
                        "is for a slot whose \"type\" is \"float\", without buckets");
    if (standardizes)
        return SF_OK;
    SF_TRY(cfg_object(&buckets, (const char *[]){"quantiles", NULL}, error));
    if (!quantiles.value)
        return cfg_fail(&quantiles, error, "is required: the count of buckets");
    return cfg_count(quantiles, 2, MAX_QUANTILES, &fitted->quantiles, error);
}

static sf_result read_slot(const json_node *element, dataset_config *dataset,
                           sf_fitted_slot *fitted, sf_error *error)
{
    static const char *const recipe[] = {"hash",   "modulo", "unit", "cross",
                                         "offset", "scale",  "clip", "log"};
    const sf_slot *slot = slot_at(dataset, fitted->slot);
    if (slot->expand || json_object_get(dataset->definition, "dialect"))
        return cfg_fail(
            element, error,
            "a fitted slot cannot go with expand or a dialect, which change its values");
    for (size_t i = 0; i < SF_COUNT(recipe); i++)
        SF_TRY(cfg_add_to_digest(cfg_member(element, recipe[i]), &fitted->recipe, error));
    return cfg_member(element, "vocabulary").value ? read_vocabulary(element, slot, fitted, error)
                                                   : read_scaling(element, slot, fitted, error);
}

static sf_result find_owner(const json_node *element, dataset_config *dataset,
                            sf_fitted_slot *fitted, sf_error *error)
{
    json_node at = cfg_member(element, "vocabulary");
    uint32_t slot = fitted->slot;
    if (json_is_string(at.value))
        SF_TRY(slot_name_read(at, dataset, &slot, error));
    const sf_fitted_slot *owner = fitted_find(dataset, slot);
    if (!owner || (at.value && !json_is_object(slot_key(dataset, slot, "vocabulary"))))
        return cfg_fail(&at, error,
                        "'%s' must be a used slot whose own \"vocabulary\" is an object",
                        slot_at(dataset, slot)->name);
    fitted->owner = (uint32_t)(owner - dataset->features.fitted.at);
    return SF_OK;
}

static sf_result read_slots(const json_node *slots, dataset_config *dataset, sf_error *error)
{
    feature_config *features = &dataset->features;
    size_t count = 0;
    for (uint32_t slot = 0; slot < features->elements.count; slot++)
        count += is_fitted(dataset, slot);
    sf_fitted_slot *all = count ? feature_allocate(dataset, count, sizeof *all) : NULL;
    if (!all)
        return count ? sf_fail_memory(error) : SF_OK;
    features->fitted = (sf_fitted_slots){.schema = &dataset->schema, .at = all};
    for (uint32_t slot = 0; slot < features->elements.count; slot++)
        if (is_fitted(dataset, slot))
            all[features->fitted.count++] = (sf_fitted_slot){.slot = slot, .columns = 1};
    for (size_t i = 0; i < count; i++) {
        json_node element = slot_element_of(dataset, slots, all[i].slot);
        SF_TRY(read_slot(&element, dataset, &all[i], error));
        SF_TRY(find_owner(&element, dataset, &all[i], error));
        element.name = slot_at(dataset, all[i].slot)->name;
        SF_TRY(cfg_add_to_digest(element, &features->fit_digest, error));
    }
    return SF_OK;
}

sf_result fitted_read(const json_node *dataset_at, const config *top, dataset_config *dataset,
                      sf_error *error)
{
    feature_config *features = &dataset->features;
    json_node at = cfg_member(dataset_at, "fit"), slots = cfg_member(dataset_at, "slots");
    const char *file = NULL;
    features->fit_split = SF_NO_SPLIT;
    features->fit_owner = dataset;
    SF_TRY(read_slots(&slots, dataset, error));
    if (!at.value)
        return SF_OK;
    SF_TRY(cfg_object(&at, (const char *[]){"split", "file", NULL}, error));
    SF_TRY(split_name_read(cfg_member(&at, "split"), dataset, &features->fit_split, error));
    SF_TRY(cfg_add_to_digest(cfg_member(&at, "split"), &features->fit_digest, error));
    SF_TRY(cfg_string(cfg_member(&at, "file"), &file, error));
    if (file && file[0] && !(features->fit_file = config_path(top, file)))
        return sf_fail_memory(error);
    return SF_OK;
}

/* ---- The mapping ---- */

static sf_value default_in_mapping(const dataset_config *dataset, uint32_t slot, uint32_t position)
{
    const sf_mapping *mapping = &dataset->mapping;
    const sf_slot_mapping *slot_mapping =
        slot < mapping->slots.count ? &mapping->slots.at[slot] : NULL;
    sf_value value = {0};
    if (!slot_mapping || !slot_mapping->binding_count) { /* perhaps a cross */
        cfg_id((json_node){.value = slot_key(dataset, slot, "default")}, &value.id, &(sf_error){0});
        return value;
    }
    const sf_binding *binding =
        &mapping->bindings.at[slot_mapping->binding + (slot_mapping->one_each ? position : 0)];
    return mapping->transforms
        .at[binding->transform + sf_min(position, binding->transform_count - 1)]
        .fill;
}

sf_value slot_default(const dataset_config *dataset, uint32_t slot, uint32_t position)
{
    const sf_fitted_slot *fitted = fitted_find(dataset, slot);
    return fitted ? fitted->missing[position % fitted->columns]
                  : default_in_mapping(dataset, slot, position);
}

static void defer_transform(sf_transform *transform, const sf_fitted_slot *fitted, sf_kind kind)
{
    if (fitted->kind == SF_VOCABULARY)
        transform->fill.id = SF_NO_TOKEN;
    else if ((transform->is_wide = kind == SF_IDS))
        transform->fill.id = (sf_cell){.real = NAN}.whole;
    else
        transform->fill.real = NAN;
}

/* A vocabulary has an id for a missing value, so it needs no default. */
static void bind_slot(dataset_config *dataset, const sf_fitted_slot *fitted)
{
    sf_mapping *mapping = &dataset->mapping;
    sf_slot_mapping *slot_mapping = &mapping->slots.at[fitted->slot];
    const sf_slot *slot = &dataset->input_schema.slots.at[fitted->slot];
    bool is_vocabulary = fitted->kind == SF_VOCABULARY, has_default = slot_mapping->has_fill;
    bool hashes_empty = has_default && !slot_key(dataset, fitted->slot, "default");
    slot_mapping->has_fill |= is_vocabulary;
    slot_mapping->fills_all |= is_vocabulary && slot->dense && !slot_mapping->one_each;
    for (uint32_t i = 0; i < slot_mapping->binding_count; i++) {
        sf_binding *binding = &mapping->bindings.at[slot_mapping->binding + i];
        if (is_vocabulary && slot->dense && !has_default)
            binding->fills = slot_mapping->one_each ? 1 : slot->width;
        for (uint32_t j = 0; !hashes_empty && j < binding->transform_count; j++)
            defer_transform(&mapping->transforms.at[binding->transform + j], fitted, slot->kind);
    }
}

sf_result fitted_bind(dataset_config *dataset, sf_error *error)
{
    for (size_t i = 0; i < dataset->features.fitted.count; i++) {
        sf_fitted_slot *fitted = (sf_fitted_slot *)&dataset->features.fitted.at[i];
        if (!fitted->missing) { /* else this is a frame's mapping, and readers may be using it */
            sf_value *missing = feature_allocate(dataset, fitted->columns, sizeof *missing);
            if (!(fitted->missing = missing))
                return sf_fail_memory(error);
            for (uint32_t column = 0;
                 slot_key(dataset, fitted->slot, "default") && column < fitted->columns; column++)
                missing[column] = default_in_mapping(dataset, fitted->slot, column);
        }
        bind_slot(dataset, fitted);
    }
    return SF_OK;
}

/* ---- Datasets that share a file ---- */

static int claim_of(const dataset_config *dataset)
{
    return dataset->files.count ? 1 + !dataset->is_like_another : 0;
}

static int compare_claims(const void *a, const void *b)
{
    const dataset_config *one = ((const dataset_entry *)a)->dataset,
                         *other = ((const dataset_entry *)b)->dataset;
    const char *one_file = one->features.fit_file, *other_file = other->features.fit_file;
    int order = strcmp(one_file ? one_file : "", other_file ? other_file : "");
    order = order ? order : claim_of(other) - claim_of(one);
    return order ? order : (one > other) - (one < other);
}

void fit_owners_choose(config *top)
{
    const dataset_config *owner = NULL;
    qsort(top->by_name, top->datasets.count, sizeof *top->by_name, compare_claims);
    for (size_t i = 0; i < top->datasets.count; i++) {
        dataset_config *dataset = top->by_name[i].dataset;
        if (!dataset->features.fit_file || !dataset->features.fitted.count)
            continue;
        if (!owner || strcmp(owner->features.fit_file, dataset->features.fit_file) != 0)
            owner = dataset;
        dataset->features.fit_owner = owner->files.count ? owner : dataset;
    }
}
