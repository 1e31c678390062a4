#include "daemon/serving/narrow.h"

#include <stdlib.h>

#include "transform/cross.h"

static void need_joins(const sf_slot_choice *choice, const dataset_config *dataset, bool *needed)
{
    for (size_t i = 0; i < dataset->features.joins.count; i++) {
        const join_config *join = &dataset->features.joins.at[i];
        if (sf_slot_choice_has_below(choice, dataset->schema.slots.at[join->on].name))
            needed[join->on] = needed[join->value] = true; /* `on` checks the keys' shape */
    }
}

static void narrow_crosses(const dataset_config *dataset, bool *needed)
{
    const sf_stages *stages = &dataset->load_spec.format_spec.stages;
    for (size_t i = 0; i < stages->count; i++) {
        if (stages->at[i]->run != sf_cross_stage_of(NULL, 0, NULL).stage.run)
            continue;
        sf_cross_stage *stage = (sf_cross_stage *)stages->at[i];
        sf_cross *crosses = (sf_cross *)stage->crosses;
        size_t kept = 0;
        for (const sf_cross *cross = crosses; cross < crosses + stage->count; cross++) {
            for (uint32_t part = 0; part < cross->part_count; part++)
                needed[cross->parts[part]] |= needed[cross->slot];
            if (needed[cross->slot])
                crosses[kept++] = *cross;
        }
        stage->count = kept;
    }
}

/* One of the exploded lists must say how many records there are. */
static void need_one_exploded(const sf_schema *input, bool *needed)
{
    size_t chosen = SIZE_MAX;
    for (size_t i = 0; i < input->slots.count; i++)
        if (input->slots.at[i].place_width && (needed[i] || chosen == SIZE_MAX))
            chosen = i;
    if (chosen != SIZE_MAX)
        needed[chosen] = true;
}

static void make_list(sf_slot *slot)
{
    slot->hidden = true;
    slot->dense = slot->inferred = slot->expand = false;
    slot->place_width = 0;
}

/* A table must have each column that the mapping names, so those that no slot reads now must go. */
static sf_result drop_columns(sf_mapping *mapping, sf_error *error)
{
    sf_mapping old = {.input_columns = mapping->input_columns, .index = mapping->index};
    memset(&mapping->input_columns, 0, sizeof mapping->input_columns);
    mapping->index = NULL;
    mapping->index_size = mapping->numbered = 0;
    sf_result result = SF_OK;
    for (size_t i = 0; i < mapping->slots.count; i++) {
        const sf_slot_mapping *slot = &mapping->slots.at[i];
        for (uint32_t j = 0; result == SF_OK && j < slot->binding_count; j++) {
            uint32_t *place = &mapping->bindings.at[slot->binding + j].input_column;
            sf_input_column column = old.input_columns.at[*place];
            result =
                sf_mapping_add(mapping, column.name, column.name ? 0 : column.number, place, error);
            if (result == SF_OK)
                mapping->input_columns.at[*place].is_run = column.is_run;
        }
    }
    sf_mapping_free(&old);
    return result;
}

static void unbind(sf_mapping *mapping, const sf_schema *input, const bool *needed)
{
    for (size_t i = 0; i < mapping->slots.count; i++)
        if (!needed[i] || !input->slots.at[i].used)
            mapping->slots.at[i].binding_count = 0;
}

sf_result narrow_to(const sf_slot_choice *choice, const bool *is_stacked, dataset_config *dataset,
                    sf_mapping *of_frames, sf_error *error)
{
    const sf_format_spec *spec = &dataset->load_spec.format_spec;
    sf_schema *input = &dataset->input_schema;
    bool *needed = calloc(input->slots.count, sizeof *needed);
    if (!needed)
        return sf_fail_memory(error);
    for (size_t i = 0; i < input->slots.count; i++) {
        const sf_slot *slot = &input->slots.at[i];
        needed[i] =
            (sf_slot_choice_has(choice, slot->name) && (choice->name_count || !slot->hidden)) ||
            (is_stacked && slot->used && is_stacked[dataset->schema.slots.at[i].field]) ||
            slot == spec->rules.logkey || spec->rules.split_lines;
    }
    need_joins(choice, dataset, needed);
    narrow_crosses(dataset, needed);
    need_one_exploded(input, needed);
    for (size_t i = 0; i < input->slots.count; i++) {
        if (!needed[i]) {
            make_list(&input->slots.at[i]);
            make_list(&dataset->schema.slots.at[i]);
        }
    }
    unbind(&dataset->mapping, input, needed);
    unbind(of_frames, input, needed);
    free(needed);
    if (spec->format->flags & SF_FORMAT_GRID)
        SF_TRY(drop_columns(&dataset->mapping, error));
    return drop_columns(of_frames, error);
}
