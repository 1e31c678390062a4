#include "daemon/config/exported.h"

#include "daemon/config/keys.h"
#include "daemon/config/stage/stage.h"

/* Serving answers for every record, so it has no "where". */
static bool is_exported(const char *key)
{
    for (size_t i = 0; stage_key(i); i++)
        if (strcmp(stage_key(i), key) == 0)
            return strcmp(key, "where") != 0;
    return key_flags(key) & (IN_MAPPING | IN_EXPORT);
}

json_t *exported_keys(json_t *definition)
{
    json_t *kept = json_object(), *value;
    const char *key;
    json_object_foreach (definition, key, value) {
        if (is_exported(key) && json_object_set(kept, key, value) != 0) {
            json_decref(kept);
            return NULL;
        }
    }
    return kept;
}

bool exported_array_next(const dataset_config *side, size_t *cursor, exported_array *array)
{
    const feature_config *features = &side->features;
    const sf_slot *slots = side->schema.slots.at;
    while (*cursor < side->schema.slots.count) {
        const sf_slot *slot = &slots[(*cursor)++];
        *array = (exported_array){"columns", slot, slot->field};
        if (sf_slot_is_served(slot) && slot->kind != SF_TEXT)
            return true;
    }
    size_t nth = (*cursor)++ - side->schema.slots.count;
    if (nth < features->side_keys.count) {
        sf_side_key key = features->side_keys.at[nth];
        *array = (exported_array){"keys", &slots[key.slot], slots[key.value].field};
        return true;
    }
    if ((nth -= features->side_keys.count) >= features->joins.count)
        return false;
    const join_config *join = &features->joins.at[nth];
    *array = (exported_array){"keys", &slots[join->on], slots[join->value].field};
    return true;
}
