#include "daemon/config/feature/hidden.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/config/column_ref.h"

void *feature_allocate(dataset_config *dataset, size_t count, size_t item_bytes)
{
    feature_config *features = &dataset->features;
    if (config_memory_add(count * item_bytes, &(sf_error){0}) != SF_OK ||
        !sf_vec_reserve(&features->allocations, 1))
        return NULL;
    return features->allocations.at[features->allocations.count++] = calloc(count + 1, item_bytes);
}

json_node slot_element_of(const dataset_config *dataset, const json_node *slots, uint32_t slot)
{
    const feature_config *features = &dataset->features;
    return cfg_element(slots,
                       slot < features->elements.count ? features->elements.at[slot] : SF_NO_SLOT);
}

json_t *slot_key(const dataset_config *dataset, uint32_t slot, const char *key)
{
    json_node slots = {.value = json_object_get(dataset->definition, "slots")};
    return json_object_get(slot_element_of(dataset, &slots, slot).value, key);
}

uint32_t slot_find(dataset_config *dataset, const char *name)
{
    for (uint32_t i = 0; i < dataset->features.elements.count; i++) {
        sf_slot *slot = &dataset->schema.slots.at[i], *input = &dataset->input_schema.slots.at[i];
        if (slot->kind == SF_TEXT || strcmp(slot->name, name) != 0)
            continue;
        slot->hidden = input->hidden |= !slot->used;
        slot->used = input->used = true;
        return i;
    }
    return SF_NO_SLOT;
}

sf_result slot_name_read(json_node at, dataset_config *dataset, uint32_t *slot, sf_error *error)
{
    const char *name = NULL;
    SF_TRY(cfg_string(at, &name, error));
    if (!name)
        return cfg_fail(&at, error, "is required, and names a slot");
    *slot = slot_find(dataset, name);
    return *slot == SF_NO_SLOT ? cfg_fail(&at, error, "there is no slot '%s'", name) : SF_OK;
}

sf_result key_name_read(json_node at, dataset_config *dataset, uint32_t *slot, sf_error *error)
{
    SF_TRY(slot_name_read(at, dataset, slot, error));
    if (slot_at(dataset, *slot)->kind != SF_IDS || slot_key(dataset, *slot, "buckets"))
        return cfg_fail(&at, error, "must be a slot of ids, without buckets");
    return SF_OK;
}

sf_result hidden_slot_add(const json_node *at, dataset_config *dataset, hidden_slot wanted,
                          uint32_t *place, sf_error *error)
{
    const sf_format_spec *spec = &dataset->load_spec.format_spec;
    sf_slot slot = {.kind = SF_IDS, .used = true, .hidden = true};
    const char *label = wanted.column;
    if (wanted.origin != SF_NO_SLOT) {
        const sf_slot *origin = &dataset->input_schema.slots.at[wanted.origin];
        slot.non_finite = origin->non_finite;
        slot.place_width = origin->place_width;
        label = origin->name;
        if (slot_key(dataset, wanted.origin, "cross"))
            return cfg_fail(at, error, "'%s' is a cross: name one of its parts", label);
    }
    if (!spec->format->resolve_column)
        return cfg_fail(at, error, "is not for %s, a format whose values are final",
                        spec->format->name);
    if (spec->rules.split_lines)
        return cfg_fail(at, error,
                        "needs input_type 0; \"explode\" also makes several records of a line");
    char name[SF_MAX_NAME];
    *place = wanted.slot = (uint32_t)dataset->schema.slots.count;
    snprintf(name, sizeof name, "@%u %.100s", *place, label);
    SF_TRY(sf_schema_add(&dataset->schema, name, slot, error));
    SF_TRY(sf_schema_add(&dataset->input_schema, name, slot, error));
    dataset->schema.derived = ++dataset->input_schema.derived; /* without stages, that is parsed */
    return sf_vec_push(&dataset->features.hidden, wanted) ? SF_OK : sf_fail_memory(error);
}

uint32_t key_slot_of(const dataset_config *dataset, uint32_t slot)
{
    const feature_config *features = &dataset->features;
    for (size_t i = 0; i < features->hidden.count && slot_key(dataset, slot, "vocabulary"); i++)
        if (features->hidden.at[i].origin == slot && features->hidden.at[i].view == BEFORE_FIT)
            return features->hidden.at[i].slot;
    return slot;
}

sf_result key_slot_add(const json_node *at, dataset_config *dataset, uint32_t slot, uint32_t *key,
                       sf_error *error)
{
    if ((*key = key_slot_of(dataset, slot)) != slot || !slot_key(dataset, slot, "vocabulary"))
        return SF_OK;
    return hidden_slot_add(at, dataset, (hidden_slot){.origin = slot, .view = BEFORE_FIT}, key,
                           error);
}

static bool is_real(const dataset_config *dataset, uint32_t slot)
{
    return slot_at(dataset, slot)->kind == SF_FLOATS || slot_key(dataset, slot, "buckets");
}

sf_result operand_add(const json_node *at, dataset_config *dataset, uint32_t origin,
                      hidden_view view, sf_operand *operand, sf_error *error)
{
    if (!dataset->load_spec.format_spec.format->resolve_column) {
        *operand = (sf_operand){origin, is_real(dataset, origin) ? SF_AS_FLOAT : SF_AS_INTEGER};
        return SF_OK;
    }
    operand->type = is_real(dataset, origin) ? SF_AS_DOUBLE : SF_AS_INTEGER;
    return hidden_slot_add(at, dataset, (hidden_slot){.origin = origin, .view = view},
                           &operand->slot, error);
}

/* Whether no key changes a value, or stands in for one. */
static bool is_as_parsed(const dataset_config *dataset, uint32_t slot)
{
    static const char *const harmless[] = {"name", "type", "shape", "used",
                                           "from", "unit", "parse"};
    json_node slots = {.value = json_object_get(dataset->definition, "slots")};
    size_t others = json_object_size(slot_element_of(dataset, &slots, slot).value);
    for (size_t i = 0; i < SF_COUNT(harmless); i++)
        others -= slot_key(dataset, slot, harmless[i]) != NULL;
    return !others && !is_real(dataset, slot) && !json_object_get(dataset->definition, "dialect");
}

sf_result operand_find_or_add(const json_node *at, dataset_config *dataset, uint32_t origin,
                              hidden_view view, sf_operand *operand, sf_error *error)
{
    *operand = (sf_operand){origin, SF_AS_INTEGER};
    return is_as_parsed(dataset, origin) ? SF_OK
                                         : operand_add(at, dataset, origin, view, operand, error);
}

/* ---- In the mapping ---- */

static sf_transform plain_transform(const sf_mapping *mapping, sf_notation notation)
{
    bool is_wide = notation >= SF_FLOAT;
    return (sf_transform){.notation = is_wide ? SF_DOUBLE : notation,
                          .max_id = UINT64_MAX,
                          .times = 1,
                          .over = 1,
                          .least = -INFINITY,
                          .most = INFINITY,
                          .is_wide = is_wide,
                          .decimal_comma = mapping->decimal_comma,
                          .fill.id = is_wide ? (sf_cell){.real = NAN}.whole : SF_NO_TOKEN};
}

static sf_result bind_column(const json_node *at, dataset_config *dataset,
                             const hidden_slot *hidden, sf_error *error)
{
    sf_mapping *mapping = &dataset->mapping;
    sf_binding binding = {.transform = (uint32_t)mapping->transforms.count, .transform_count = 1};
    SF_TRY(column_ref_resolve(dataset, at, slot_at(dataset, hidden->slot), hidden->column,
                              &binding.input_column, error));
    mapping->slots.at[hidden->slot].binding_count = 1;
    return sf_vec_push(&mapping->bindings, binding) &&
                   sf_vec_push(&mapping->transforms, plain_transform(mapping, SF_TOKEN))
               ? SF_OK
               : sf_fail_memory(error);
}

sf_result hidden_slots_place(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_mapping *mapping = &dataset->mapping;
    const hidden_slot *hidden = dataset->features.hidden.at;
    while (mapping->slots.count < dataset->input_schema.slots.count) {
        sf_slot_mapping empty = {.binding = (uint32_t)mapping->bindings.count,
                                 .max_length = UINT32_MAX};
        if (!sf_vec_push(&mapping->slots, empty))
            return sf_fail_memory(error);
        if (mapping->slots.count <= dataset->features.elements.count) /* a cross */
            continue;
        if (hidden->column)
            SF_TRY(bind_column(at, dataset, hidden, error));
        hidden++;
    }
    return SF_OK;
}

/* It fills what its origin fills, so that exploded lists stay in step; but with marks of a missing
 * value. */
static bool bind_copy(sf_mapping *mapping, const hidden_slot *hidden)
{
    sf_slot_mapping copy = mapping->slots.at[hidden->origin];
    uint32_t first = copy.binding;
    copy.binding = (uint32_t)mapping->bindings.count;
    copy.one_each = false;
    mapping->slots.at[hidden->slot] = copy;
    for (uint32_t i = 0; i < copy.binding_count; i++) {
        sf_binding binding = mapping->bindings.at[first + i];
        sf_notation notation = mapping->transforms.at[binding.transform].notation;
        if (notation == SF_UNPARSED || notation == SF_TOKEN)
            notation = hidden->view == AS_TOKEN ? SF_TOKEN : SF_DECIMAL;
        if (hidden->view != BEFORE_FIT) {
            binding.transform = (uint32_t)mapping->transforms.count;
            binding.transform_count = 1;
            if (!sf_vec_push(&mapping->transforms, plain_transform(mapping, notation)))
                return false;
        }
        if (!sf_vec_push(&mapping->bindings, binding))
            return false;
    }
    return true;
}

sf_result hidden_slots_bind(dataset_config *dataset, sf_error *error)
{
    const feature_config *features = &dataset->features;
    for (size_t i = 0; i < features->hidden.count; i++)
        if (!features->hidden.at[i].column &&
            !bind_copy(&dataset->mapping, &features->hidden.at[i]))
            return sf_fail_memory(error);
    dataset->mapping.where = features->where;
    return SF_OK;
}

uint64_t hidden_slots_digest(const dataset_config *dataset)
{
    const feature_config *features = &dataset->features;
    uint64_t digest = 0;
    for (size_t i = 0; i < features->hidden.count; i++) {
        const uint32_t words[] = {features->hidden.at[i].origin, features->hidden.at[i].view};
        digest = XXH64(words, sizeof words, digest);
    }
    for (size_t i = 0; i < features->elements.count; i++)
        digest = dataset->schema.slots.at[i].hidden ? XXH64(&i, sizeof i, digest) : digest;
    return digest;
}
