#include "cache/misread.h"

#include <float.h>

/* Gaps were closed up, and items kept their quotes. */
static bool may_misread_lists(const sf_format_spec *spec, const sf_slot *slot,
                              const sf_slot_mapping *slot_mapping, const sf_transform *transform)
{
    unsigned flags = sf_format_of(spec)->flags;
    bool may_have_gaps = slot_mapping->split[0] || flags & SF_FORMAT_TYPED ||
                         (spec->mapping->missing.count && !(flags & SF_FORMAT_GRID));
    bool holds_one = sf_slot_is_fixed(slot) && slot->width == slot_mapping->binding_count;
    bool keeps_places = slot_mapping->has_fill || transform->notation >= SF_FLOAT;
    return (slot_mapping->split[0] && transform->hash) ||
           (may_have_gaps && keeps_places && !holds_one);
}

/* An id that was written as a double is exactly a double, as few large ids are by chance. Typed
 * cells also have float32 ids, and times, whose units the cache file does not give. */
static bool may_misread_ids(const sf_format_spec *spec, const sf_transform *transform,
                            uint64_t largest)
{
    if (transform->notation != SF_DECIMAL)
        return false;
    if (sf_format_of(spec)->flags & SF_FORMAT_TYPED)
        return largest >> FLT_MANT_DIG;
    int64_t id = (int64_t)largest;
    return id >= 1LL << DBL_MANT_DIG && id >> __builtin_ctzll(largest) < 1LL << DBL_MANT_DIG;
}

/* libsvm's label:weight passed for a feature, and the label for missing. */
static bool may_misread_label(const sf_cache_file_reader *file, const sf_format_spec *spec,
                              const sf_slot *slot, const sf_binding *binding)
{
    return sf_format_of(spec)->flags & SF_FORMAT_WEIGHTED_LABEL && slot->kind != SF_TEXT &&
           !spec->mapping->input_columns.at[binding->input_column].name &&
           (!sf_slot_is_fixed(slot) || sf_cache_file_value_stats(file, slot->field).filled);
}

bool sf_cache_file_may_be_misread(const sf_cache_file_reader *file, const uint64_t *largest,
                                  const sf_schema *schema, const sf_format_spec *spec)
{
    const sf_mapping *mapping = spec->mapping;
    if (file->version > 1 || !mapping)
        return false;
    if (file->index->counts[offsetof(sf_parse_stats, continued) / sizeof(uint64_t)])
        return true; /* stray quotes may have swallowed rows */
    const sf_schema *input_schema = sf_stages_input_schema(&spec->stages, schema);
    for (size_t i = 0; i < input_schema->slots.count; i++) {
        const sf_slot *slot = &input_schema->slots.at[i];
        if (!slot->used)
            continue;
        const sf_slot_mapping *slot_mapping = &mapping->slots.at[i];
        const sf_binding *binding = &mapping->bindings.at[slot_mapping->binding];
        const sf_transform *transform = &mapping->transforms.at[binding->transform];
        if (may_misread_lists(spec, slot, slot_mapping, transform) ||
            may_misread_ids(spec, transform, slot->kind == SF_IDS ? largest[slot->field] : 0) ||
            may_misread_label(file, spec, slot, binding))
            return true;
    }
    return false;
}
