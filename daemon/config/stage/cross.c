/* Slots with a "cross". They come after the others in the schemas. */
#include "transform/cross.h"

#include "daemon/config/feature/hidden.h"
#include "daemon/config/mapping.h"
#include "daemon/config/stage/stage.h"

/* A slot's name means its cells, or its buckets; any other is a column's. */
static sf_result read_part(json_node at, dataset_config *dataset, uint32_t *part, sf_error *error)
{
    const char *name = NULL;
    SF_TRY(cfg_string(at, &name, error));
    hidden_slot wanted = {.origin = slot_find(dataset, name), .view = AS_TOKEN};
    const sf_format_ops *format = dataset->load_spec.format_spec.format;
    if (wanted.origin == SF_NO_SLOT) {
        if (format->flags & SF_FORMAT_IN_ORDER)
            return cfg_fail(&at, error, "there is no slot '%s', and %s has no other columns", name,
                            format->name);
        wanted.column = name;
        return hidden_slot_add(&at, dataset, wanted, part, error);
    }
    const json_t *buckets = slot_key(dataset, wanted.origin, "buckets");
    if (json_is_object(buckets) || (!buckets && slot_at(dataset, wanted.origin)->kind == SF_FLOATS))
        return cfg_fail(&at, error, "'%s' has reals; to be crossed, it needs a list of \"buckets\"",
                        name);
    wanted.view = buckets ? BEFORE_FIT : AS_TOKEN;
    return hidden_slot_add(&at, dataset, wanted, part, error);
}

static sf_result read_transform(const json_node *at, sf_cross *cross, sf_error *error)
{
    sf_mapping scratch = {0};
    slot_element element = {.at = at, .kind = SF_IDS, .columns = 1};
    sf_result result = transform_config_read(&element, 0, &scratch, error);
    if (result == SF_OK)
        cross->transform = scratch.transforms.at[0];
    sf_strings_free(&element.prefixes);
    sf_mapping_free(&scratch);
    cross->transform.hash = cross->transform.hash ? cross->transform.hash : SF_XXH3;
    return result;
}

static sf_result read_cross(const json_node *at, dataset_config *dataset, sf_cross *cross,
                            sf_error *error)
{
    static const char *const keys[] = {"name",    "cross",      "type",   "shape",
                                       "used",    "hash",       "modulo", "vocabulary",
                                       "default", "max_length", "keep",   NULL};
    json_node parts = cfg_member(at, "cross");
    const sf_slot slot = *slot_at(dataset, cross->slot);
    sf_slot_mapping cut = {0};
    SF_TRY(cfg_object(at, keys, error));
    SF_TRY(read_transform(at, cross, error));
    SF_TRY(max_length_read(at, &slot, &cut, error));
    if (slot.kind != SF_IDS || slot.inferred)
        return cfg_fail(&parts, error, "is for a uint64 slot with no -1 in its shape");
    if (json_array_size(parts.value) < 2 || json_array_size(parts.value) > SF_MAX_CROSS_PARTS)
        return cfg_fail(&parts, error, "must be a list of 2 to %d slots or columns",
                        SF_MAX_CROSS_PARTS);
    for (; cross->part_count < json_array_size(parts.value); cross->part_count++)
        SF_TRY(read_part(cfg_element(&parts, cross->part_count), dataset,
                         &cross->parts[cross->part_count], error));
    bool has_vocabulary = cfg_member(at, "vocabulary").value;
    if (has_vocabulary)
        cross->transform.fill.id = SF_NO_TOKEN;
    cross->width = slot.dense ? slot.width : 0;
    cross->fills =
        cfg_member(at, "default").value || (has_vocabulary && slot.dense) ? slot.width : 0;
    cross->max_length = cut.max_length;
    cross->keeps_last = cut.keeps_last;
    return SF_OK;
}

static sf_result prepare(const json_node *at, dataset_config *dataset, sf_error *error)
{
    json_node slots = cfg_member(at, "slots");
    size_t stop = dataset->features.elements.count, first = stop, count = 0;
    while (first && slot_key(dataset, (uint32_t)first - 1, "cross"))
        first--;
    sf_cross *crosses =
        first < stop ? feature_allocate(dataset, stop - first, sizeof *crosses) : NULL;
    if (!crosses)
        return first < stop ? sf_fail_memory(error) : SF_OK;
    for (uint32_t slot = (uint32_t)first; slot < stop; slot++) {
        json_node element = slot_element_of(dataset, &slots, slot);
        crosses[count].slot = slot;
        if (slot_at(dataset, slot)->used)
            SF_TRY(read_cross(&element, dataset, &crosses[count++], error));
    }
    sf_cross_stage cross = sf_cross_stage_of(crosses, count, &dataset->input_schema);
    return stage_append(dataset, &cross.stage, sizeof cross, error);
}

const stage_config cross_stage_config = {.prepare = prepare};
