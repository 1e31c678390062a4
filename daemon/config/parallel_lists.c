#include "daemon/config/parallel_lists.h"

sf_result parallel_lists_cut_alike(const json_node *slots, dataset_config *dataset, size_t one,
                                   size_t other, sf_error *error)
{
    const sf_slot *names = dataset->input_schema.slots.at;
    const sf_slot_mapping *from = &dataset->mapping.slots.at[one];
    sf_slot_mapping *to = &dataset->mapping.slots.at[other];
    if (from->max_length == UINT32_MAX)
        return SF_OK;
    if (to->max_length < UINT32_MAX && to->keeps_last != from->keeps_last)
        return cfg_fail(slots, error, "to stay in step, '%s' and '%s' need the same \"keep\"",
                        names[one].name, names[other].name);
    to->max_length = (uint32_t)sf_min(to->max_length, from->max_length);
    to->keeps_last = from->keeps_last;
    return SF_OK;
}

static bool read_the_same_pairs(const sf_mapping *mapping, const sf_slot_mapping *one,
                                const sf_slot_mapping *other)
{
    bool same = one->binding_count == other->binding_count;
    for (uint32_t i = 0; same && i < one->binding_count; i++)
        same = mapping->bindings.at[one->binding + i].input_column ==
               mapping->bindings.at[other->binding + i].input_column;
    return same;
}

static sf_result join_sides(const json_node *at, dataset_config *dataset, size_t key, size_t value,
                            sf_error *error)
{
    const sf_slot *slots = dataset->input_schema.slots.at;
    sf_mapping *mapping = &dataset->mapping;
    sf_slot_mapping *keys = &mapping->slots.at[key], *values = &mapping->slots.at[value];
    SF_TRY(parallel_lists_cut_alike(at, dataset, key, value, error));
    SF_TRY(parallel_lists_cut_alike(at, dataset, value, key, error));
    if (slots[key].dense && slots[value].dense)
        return SF_OK;
    if (keys->has_fill && !values->has_fill)
        return cfg_fail(at, error, "to stay in step with '%s', '%s' needs a default too",
                        slots[key].name, slots[value].name);
    if (slots[value].dense)
        return SF_OK;
    /* The default of a key's missing value must not make a value where there is no key. */
    values->fills_all = keys->fills_all;
    for (uint32_t i = 0; i < values->binding_count; i++)
        mapping->bindings.at[values->binding + i].fills =
            mapping->bindings.at[keys->binding + i].fills;
    return SF_OK;
}

static bool takes_side(const dataset_config *dataset, size_t slot, sf_pair_side side)
{
    return dataset->mapping.slots.at[slot].pair == side &&
           dataset->input_schema.slots.at[slot].used;
}

sf_result pairs_keep_in_step(const json_node *slots, dataset_config *dataset, sf_error *error)
{
    const sf_mapping *mapping = &dataset->mapping;
    for (size_t key = 0; key < mapping->slots.count; key++)
        for (size_t value = 0;
             takes_side(dataset, key, SF_PAIR_KEY) && value < mapping->slots.count; value++)
            if (takes_side(dataset, value, SF_PAIR_VALUE) &&
                read_the_same_pairs(mapping, &mapping->slots.at[key], &mapping->slots.at[value]))
                SF_TRY(join_sides(slots, dataset, key, value, error));
    return SF_OK;
}
