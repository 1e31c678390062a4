#include "daemon/pass/describe_transform.h"

#include <inttypes.h>

#include "daemon/config/feature/fitted.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/core/to_json.h"

static json_t *defaults_to_json(const dataset_config *dataset, uint32_t place, uint32_t columns)
{
    json_t *all = json_array();
    for (uint32_t i = 0; i < columns; i++) {
        sf_value value = slot_default(dataset, place, i);
        all = json_appended(all, slot_at(dataset, place)->kind == SF_IDS
                                     ? json_sprintf("%" PRIu64, value.id)
                                     : json_real(value.real));
    }
    return all;
}

static json_t *bound_to_json(const sf_transform *transform, double bound)
{
    bound = transform->log ? log(bound) : bound;
    return isfinite(bound) ? json_real(bound) : json_null();
}

static json_t *clips_to_json(const sf_mapping *mapping, uint32_t place, uint32_t columns)
{
    const sf_slot_mapping *slot = &mapping->slots.at[place];
    json_t *all = json_array();
    for (uint32_t i = 0; i < columns; i++) {
        const sf_binding *binding = &mapping->bindings.at[slot->binding + (slot->one_each ? i : 0)];
        const sf_transform *each =
            &mapping->transforms.at[binding->transform + sf_min(i, binding->transform_count - 1)];
        all = json_appended(all, OBJECT({"least", bound_to_json(each, each->least)},
                                        {"most", bound_to_json(each, each->most)}));
    }
    return all;
}

static json_t *with(json_t *object, const char *key, json_t *value)
{
    return json_merged(object, OBJECT({key, value}));
}

json_t *transform_describe(const dataset_config *dataset, const sf_slot *slot, bool is_joined)
{
    static const char *const as_written[] = {"hash", "modulo",  "cross",
                                             "unit", "buckets", "max_length"};
    uint32_t place = (uint32_t)(slot - dataset->schema.slots.at);
    if (!sf_slot_is_served(slot) || slot->kind == SF_TEXT || dataset->mode->input_slot)
        return json_object();
    const sf_fitted_slot *fitted = fitted_find(dataset, place);
    const json_t *hash = slot_key(dataset, place, "hash");
    const json_t *fill = slot_key(dataset, place, "default"),
                 *clip = slot_key(dataset, place, "clip");
    uint32_t width = sf_slot_is_fixed(slot) ? slot->width : 1;
    json_t *all = json_object();
    for (size_t i = 0; i < SF_COUNT(as_written); i++) {
        const json_t *value = slot_key(dataset, place, as_written[i]);
        if (value)
            all = with(all, as_written[i], json_deep_copy(value));
    }
    if (fitted && fitted->kind != SF_VOCABULARY)
        all = with(all, "fit", json_string(slot->name));
    bool hashes_empty = !fitted && json_is_true(json_object_get(hash, "empty"));
    if (fill || hashes_empty || (is_joined && sf_slot_is_fixed(slot)))
        all =
            with(all, "default",
                 defaults_to_json(dataset, place, hashes_empty || json_is_array(fill) ? width : 1));
    if (clip && place < dataset->mapping.slots.count &&
        dataset->mapping.slots.at[place].binding_count)
        all = with(all, "clip", clips_to_json(&dataset->mapping, place, width));
    if (!all || json_object_size(all))
        return OBJECT({"transform", all});
    return all;
}
