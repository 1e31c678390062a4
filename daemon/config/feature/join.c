#include "daemon/config/feature/join.h"

#include "daemon/config/feature/fitted.h"
#include "daemon/config/feature/hidden.h"

#define MAX_DEPTH 8
#define MAX_REACHED 256 /* joins that one dataset leads to, at any depth */

static const char *key_of(const json_t *join)
{
    const json_t *key = json_object_get(join, "key");
    return json_string_value(key ? key : json_object_get(join, "on"));
}

/* What is malformed is left for joins_read and joins_check to report. */
sf_result joins_survey(config *top, const json_node *datasets, sf_error *error)
{
    const char *name;
    json_t *dataset, *join;
    size_t i;
    bool is_made = (top->join_keys = json_object());
    json_object_foreach (datasets->value, name, dataset) {
        json_array_foreach (json_object_get(dataset, "join"), i, join) {
            const char *side = json_string_value(json_object_get(join, "dataset")),
                       *key = key_of(join);
            if (!is_made || !side || !key)
                continue;
            is_made = (json_object_get(top->join_keys, side) ||
                       json_object_set_new(top->join_keys, side, json_object()) == 0) &&
                      json_object_set(json_object_get(top->join_keys, side), key, json_true()) == 0;
        }
    }
    return is_made ? SF_OK : sf_fail_memory(error);
}

static sf_result find_value(const json_node *at, dataset_config *dataset, uint32_t slot,
                            uint32_t *value, sf_error *error)
{
    if (slot_at(dataset, slot)->kind != SF_IDS ||
        json_is_object(slot_key(dataset, slot, "buckets")))
        return cfg_fail(at, error,
                        "'%s' is a join's key, and must be a slot of ids without quantiles",
                        slot_at(dataset, slot)->name);
    return key_slot_add(at, dataset, slot, value, error);
}

static sf_result read_join(json_node at, dataset_config *dataset, sf_error *error)
{
    json_node on = cfg_member(&at, "on"), side = cfg_member(&at, "dataset");
    join_config join = {0};
    SF_TRY(cfg_object(&at, (const char *[]){"on", "dataset", "key", NULL}, error));
    SF_TRY(slot_name_read(on, dataset, &join.on, error));
    SF_TRY(cfg_string(side, &join.dataset, error));
    if (!join.dataset)
        return cfg_fail(&side, error, "is required");
    join.key = json_string_value(on.value);
    SF_TRY(cfg_string(cfg_member(&at, "key"), &join.key, error));
    SF_TRY(find_value(&on, dataset, join.on, &join.value, error));
    return sf_vec_push(&dataset->features.joins, join) ? SF_OK : sf_fail_memory(error);
}

sf_result joins_read(const json_node *dataset_at, const config *top, dataset_config *dataset,
                     sf_error *error)
{
    json_node at = cfg_member(dataset_at, "join");
    SF_TRY(cfg_list(&at, error));
    if (json_array_size(at.value) > MAX_JOINS)
        return cfg_fail(&at, error, "a dataset has at most %d", MAX_JOINS);
    for (size_t i = 0; i < json_array_size(at.value); i++)
        SF_TRY(read_join(cfg_element(&at, i), dataset, error));

    const char *name;
    json_t *unused;
    json_object_foreach (json_object_get(top->join_keys, dataset->name), name, unused) {
        sf_side_key key = {.slot = slot_find(dataset, name)};
        if (key.slot == SF_NO_SLOT)
            continue;
        SF_TRY(find_value(dataset_at, dataset, key.slot, &key.value, error));
        if (!sf_vec_push(&dataset->features.side_keys, key))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

/* ---- A miss ---- */

static uint32_t origin_of(const dataset_config *dataset, uint32_t slot)
{
    for (size_t i = 0; i < dataset->features.hidden.count; i++)
        if (dataset->features.hidden.at[i].slot == slot &&
            dataset->features.hidden.at[i].view == BEFORE_FIT)
            return dataset->features.hidden.at[i].origin;
    return slot;
}

/* A key for a further join has the shape of its origin, and is missing. */
sf_result joins_make_miss_row(dataset_config *dataset, sf_error *error)
{
    const sf_schema *schema = &dataset->schema;
    sf_arrays *miss = &dataset->features.miss;
    if (!dataset->features.side_keys.count)
        return SF_OK;
    if (!sf_arrays_extend(miss, schema->field_count))
        return sf_fail_memory(error);
    miss->rows = 1;
    for (uint32_t field = 0; field < schema->field_count; field++) {
        uint32_t place = (uint32_t)(schema->by_field[field] - schema->slots.at),
                 origin = origin_of(dataset, place);
        const sf_slot *slot = slot_at(dataset, origin);
        uint32_t length =
            sf_slot_is_fixed(slot) ? slot->width : slot_key(dataset, origin, "default") != NULL;
        uint32_t bytes = sf_value_bytes(schema->by_field[field]->kind);
        sf_array *array = &miss->fields.at[field];
        SF_TRY(config_memory_add((uint64_t)length * bytes, error));
        if (!sf_array_shape(array, 1, length, bytes))
            return sf_fail_memory(error);
        for (uint32_t i = 0; i < length; i++) {
            sf_value value =
                origin == place ? slot_default(dataset, place, i) : (sf_value){.id = SF_NO_TOKEN};
            memcpy(array->values.at + (size_t)i * bytes, &value, bytes);
        }
    }
    return SF_OK;
}

/* ---- All datasets ---- */

static bool is_alike(const json_t *one, const json_t *other)
{
    return one == other || json_equal(one, other);
}

static sf_result check_side(const json_node *at, const config *top, const dataset_config *dataset,
                            const join_config *join, sf_error *error)
{
    static const char *const steps[] = {"hash", "modulo"};
    json_node name = cfg_member(at, "dataset");
    const dataset_config *side = config_dataset(top, join->dataset, NULL);
    if (!side)
        return cfg_fail(&name, error, "there is no dataset '%s'", join->dataset);
    if (!dataset_can(side, CAN_GROUP) || side->share.is_on)
        return cfg_fail(&name, error,
                        "'%s' must be whole on each host: in the mode memory, without \"share\"",
                        side->name);
    const sf_slot *key = sf_schema_find(&side->schema, join->key);
    if (!key || key->kind != SF_IDS || key->computed)
        return cfg_fail(at, error,
                        "dataset '%s' has no slot '%s' of ids; \"key\" names the one to join by",
                        side->name, join->key);
    for (size_t i = 0; i < SF_COUNT(steps); i++)
        if (!is_alike(slot_key(dataset, join->on, steps[i]),
                      slot_key(side, (uint32_t)(key - side->schema.slots.at), steps[i])))
            return cfg_fail(
                at, error,
                "no key would match: slot '%s' here and '%s' in '%s' need the same \"%s\"",
                slot_at(dataset, join->on)->name, key->name, side->name, steps[i]);
    return SF_OK;
}

/* A depth-first search. `path` has the `depth` datasets that lead to its last. */
static sf_result follow(const config *top, const dataset_config **path, size_t depth,
                        size_t *reached, sf_error *error)
{
    const feature_config *features = &path[depth]->features;
    for (size_t i = 0; i < features->joins.count; i++) {
        const dataset_config *side = config_dataset(top, features->joins.at[i].dataset, NULL);
        for (size_t before = 0; before <= depth; before++)
            if (path[before] == side)
                return sf_fail(error, SF_INVALID,
                               "the joins form a cycle: '%s' joins '%s', which leads back to it",
                               path[depth]->name, side->name);
        if (depth == MAX_DEPTH || ++*reached > MAX_REACHED)
            return sf_fail(error, SF_INVALID, "joins go at most %d deep, and %d in all", MAX_DEPTH,
                           MAX_REACHED);
        path[depth + 1] = side;
        SF_TRY(follow(top, path, depth + 1, reached, error));
    }
    return SF_OK;
}

sf_result joins_check(const config *top, const json_node *datasets, sf_error *error)
{
    for (int are_sides_known = 0; are_sides_known < 2; are_sides_known++) {
        for (size_t nth = 0; nth < top->datasets.count; nth++) {
            const dataset_config *dataset = &top->datasets.at[nth];
            json_node dataset_at = cfg_member(datasets, dataset->name),
                      at = cfg_member(&dataset_at, "join");
            const dataset_config *path[MAX_DEPTH + 1] = {dataset};
            if (dataset->features.joins.count && dataset->load_spec.merge_key.kind != SF_BY_NOTHING)
                return cfg_fail(&at, error, "cannot go with merge_by_ins_id");
            for (size_t i = 0; !are_sides_known && i < dataset->features.joins.count; i++) {
                json_node element = cfg_element(&at, i);
                SF_TRY(check_side(&element, top, dataset, &dataset->features.joins.at[i], error));
            }
            if (are_sides_known && follow(top, path, 0, &(size_t){0}, error) != SF_OK) {
                cfg_prefix_path(&at, error);
                return SF_INVALID;
            }
        }
    }
    return SF_OK;
}
