/* "explode": a list of slots. In the files they are lists, whatever shape each place has. */
#include "transform/explode.h"

#include "daemon/config/column_ref.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/config/stage/stage.h"

static sf_result mark_slots(const json_node *at, const sf_strings *names, dataset_config *dataset,
                            sf_error *error)
{
    for (size_t i = 0; i < names->count; i++) {
        uint32_t slot = slot_find(dataset, names->at[i]);
        if (slot == SF_NO_SLOT)
            return cfg_fail(at, error, "there is no slot '%s'", names->at[i]);
        sf_slot *input = &dataset->input_schema.slots.at[slot];
        if (input->inferred || input->expand || slot_key(dataset, slot, "cross") ||
            dataset->load_spec.format_spec.rules.split_lines)
            return cfg_fail(
                at, error,
                "'%s' cannot be exploded with a cross, expand, input_type 1, or a -1 in its shape",
                input->name);
        input->dense = false;
        input->place_width = input->width;
    }
    return SF_OK;
}

static sf_result prepare(const json_node *dataset_at, dataset_config *dataset, sf_error *error)
{
    json_node at = cfg_member(dataset_at, "explode");
    sf_strings names = {0};
    sf_result result = column_names_read(at, &names, error);
    if (result == SF_OK)
        result = mark_slots(&at, &names, dataset, error);
    sf_stage stage = sf_explode_stage_of(&dataset->input_schema);
    if (result == SF_OK && names.count)
        result = stage_append(dataset, &stage, sizeof stage, error);
    sf_strings_free(&names);
    return result;
}

const stage_config explode_stage_config = {.keys = (const char *const[]){"explode", NULL},
                                           .prepare = prepare};
