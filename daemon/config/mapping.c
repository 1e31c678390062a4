#include "daemon/config/mapping.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "daemon/config/column_ref.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/config/parallel_lists.h"
#include "schema/brace_expand.h"

sf_result separator_read(json_node at, char out[SF_MAX_SEPARATOR], sf_error *error)
{
    const char *text = NULL;
    SF_TRY(cfg_string(at, &text, error));
    if (text && strcmp(text, "\\t") == 0) /* escaped once too often */
        text = "\t";
    if (text && (!text[0] || strlen(text) >= SF_MAX_SEPARATOR || strpbrk(text, "\"\r\n")))
        return cfg_fail(&at, error,
                        "takes 1 to %d bytes, and no quote or line ending; a tab is \"\\t\"",
                        SF_MAX_SEPARATOR - 1);
    if (text)
        memcpy(out, text, strlen(text) + 1);
    return SF_OK;
}

/* ---- One element of "prefix" or "slots" ---- */

static sf_result add_slot_mapping(dataset_config *dataset, slot_element *element,
                                  const sf_slot *slot, sf_slot_mapping slot_mapping,
                                  const uint32_t *input_columns, size_t *column,
                                  uint32_t transforms, sf_error *error)
{
    sf_mapping *mapping = &dataset->mapping;
    bool has_default = cfg_member(element->at, "default").value;
    slot_mapping.binding = (uint32_t)mapping->bindings.count;
    slot_mapping.one_each = sf_slot_is_fixed(slot) && slot_mapping.binding_count == slot->width;
    slot_mapping.fills_all = has_default && !slot_mapping.one_each;
    slot_mapping.has_fill = has_default || transform_hashes_empty(element->at);
    if (slot_mapping.fills_all && slot_mapping.binding_count > 1 &&
        json_is_array(cfg_member(element->at, "default").value))
        return cfg_fail(element->at, error,
                        "a default for each column needs a shape with a value for each");
    for (uint32_t i = 0; slot->used && i < slot_mapping.binding_count; i++) {
        sf_binding binding = {.input_column = input_columns[i],
                              .transform = (uint32_t)mapping->transforms.count,
                              .transform_count = transforms,
                              .fills = slot_mapping.has_fill};
        if (slot_mapping.fills_all)
            binding.fills = slot->dense ? slot->width : 1;
        for (uint32_t j = 0; j < transforms; j++)
            SF_TRY(transform_config_read(element, (*column)++, mapping, error));
        if (!sf_vec_push(&mapping->bindings, binding))
            return sf_fail_memory(error);
    }
    return sf_vec_push(&mapping->slots, slot_mapping) ? SF_OK : sf_fail_memory(error);
}

static sf_result read_items(const json_node *element, sf_slot_mapping *slot_mapping,
                            sf_error *error)
{
    static const char *const sides[] = {"key", "value", NULL};
    int side = -1, unit = -1;
    SF_TRY(separator_read(cfg_member(element, "split"), slot_mapping->split, error));
    json_node pair = cfg_member(element, "pair");
    SF_TRY(cfg_choice(pair, sides, &side, error));
    SF_TRY(cfg_choice(cfg_member(element, "unit"), sf_time_unit_names + SF_SECONDS, &unit, error));
    slot_mapping->pair = (sf_pair_side)(SF_PAIR_KEY + side);
    slot_mapping->unit = unit < 0 ? SF_NO_UNIT : (sf_time_unit)(SF_SECONDS + unit);
    if (pair.value && strcmp(slot_mapping->split, ":") == 0)
        return cfg_fail(
            &pair, error,
            "splits each item at its colon; \"split\" is what stands between the items");
    return SF_OK;
}

sf_result max_length_read(const json_node *element, const sf_slot *slot,
                          sf_slot_mapping *slot_mapping, sf_error *error)
{
    static const char *const ends[] = {"first", "last", NULL};
    json_node max_length = cfg_member(element, "max_length"), keep = cfg_member(element, "keep");
    int end = 0;
    slot_mapping->max_length = UINT32_MAX;
    SF_TRY(cfg_count(max_length, 1, UINT32_MAX, &slot_mapping->max_length, error));
    if (slot_mapping->max_length < slot->width)
        return cfg_fail(&max_length, error, "is less than the shape holds");
    SF_TRY(cfg_choice(keep, ends, &end, error));
    slot_mapping->keeps_last = end;
    return keep.value && !max_length.value ? cfg_fail(&keep, error, "needs \"max_length\"") : SF_OK;
}

static sf_result add_slot_mappings(dataset_config *dataset, slot_element *element,
                                   const sf_slot *slots, size_t count,
                                   const input_column_list *from, sf_error *error)
{
    if (count > 1 && from->count != count)
        return cfg_fail(element->at, error, "a run of %zu slots needs as many in \"from\", not %zu",
                        count, from->count);
    sf_slot_mapping slot_mapping = {.binding_count = (uint32_t)(from->count / count)};
    SF_TRY(max_length_read(element->at, slots, &slot_mapping, error));
    SF_TRY(read_items(element->at, &slot_mapping, error));

    /* The values of one name or one cell count as columns too, where there is a constant for each.
     */
    bool by_value = slot_mapping.binding_count == 1 && sf_slot_is_fixed(slots) &&
                    transform_has_list_of(element->at, count * slots->width);
    uint32_t transforms = by_value ? slots->width : 1;
    element->columns = from->count * transforms;
    for (size_t i = 0, column = 0; i < count; i++)
        SF_TRY(add_slot_mapping(dataset, element, &slots[i], slot_mapping, from->at + i, &column,
                                transforms, error));
    return SF_OK;
}

static sf_result read_element(dataset_config *dataset, const json_node *at, sf_error *error)
{
    const sf_slot *slots = dataset->input_schema.slots.at + dataset->mapping.slots.count;
    const char *name = json_string_value(cfg_member(at, "name").value);
    sf_strings names = {0};
    input_column_list from = {0};
    slot_element element = {.at = at, .kind = slots->kind};
    sf_result result = sf_brace_expand(name ? name : slots->name, &names, error);
    if (result == SF_OK)
        result = column_refs_read(dataset, at, slots, names.count, &from, error);
    if (result == SF_OK && slots->kind == SF_TEXT && from.count != 1)
        result = cfg_fail(at, error, "a prefix comes from one place");
    if (result == SF_OK)
        result = add_slot_mappings(dataset, &element, slots, names.count, &from, error);
    sf_strings_free(&names);
    sf_strings_free(&element.prefixes);
    free(from.at);
    return result;
}

static sf_result read_elements(dataset_config *dataset, const json_node *list, sf_error *error)
{
    for (size_t i = 0; i < json_array_size(list->value); i++) {
        json_node element = cfg_element(list, i);
        if (!cfg_member(&element, "cross").value)
            SF_TRY(read_element(dataset, &element, error));
    }
    return SF_OK;
}

/* ---- The dataset ---- */

static const char *first_mapping_key(const json_node *slots, size_t *element)
{
    static const char *const names[] = {MAPPING_SLOT_KEYS};
    for (*element = 0; *element < json_array_size(slots->value); ++*element)
        for (size_t i = 0; i < SF_COUNT(names); i++)
            if (json_object_get(json_array_get(slots->value, *element), names[i]))
                return names[i];
    return NULL;
}

sf_result mapping_config_read(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_format_spec *spec = &dataset->load_spec.format_spec;
    const sf_format_ops *format = spec->format;
    json_node prefix = cfg_member(at, "prefix"), slots = cfg_member(at, "slots");
    size_t index;
    const char *cause = first_mapping_key(&slots, &index);
    if (cause && !format->resolve_column) {
        json_node element = cfg_element(&slots, index), key = cfg_member(&element, cause);
        return cfg_fail(&key, error, "is not for %s, a format whose values are final",
                        format->name);
    }
    bool is_in_order = format->flags & SF_FORMAT_IN_ORDER;
    if (!format->resolve_column || (is_in_order && !cause && !dataset->input_schema.derived))
        return SF_OK;
    spec->mapping = &dataset->mapping;
    dataset->mapping.is_in_order = is_in_order;
    SF_TRY(cfg_strings(cfg_member(at, "missing"), &dataset->mapping.missing, error));
    SF_TRY(read_elements(dataset, &prefix, error));
    SF_TRY(read_elements(dataset, &slots, error));
    SF_TRY(hidden_slots_place(&slots, dataset, error));
    return pairs_keep_in_step(&slots, dataset, error);
}
