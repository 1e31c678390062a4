#include "cache/misread.h"

#include <float.h>

/* Gaps were closed up, and items kept their quotes. */
static bool may_misread_lists(const sf_grammar *grammar, const sf_slot *slot,
                              const sf_supply *supply, const sf_transform *how)
{
    bool may_have_gaps = supply->split[0] || grammar->format == SF_PARQUET ||
                         (grammar->mapping->missing.count && grammar->format != SF_CSV);
    bool holds_one = sf_slot_is_fixed(slot) && slot->width == supply->binding_count;
    bool keeps_places = supply->has_fill || how->notation >= SF_FLOAT;
    return (supply->split[0] && how->hash) || (may_have_gaps && keeps_places && !holds_one);
}

/* An id that was written as a double is exactly one, as few large ids are by chance. Parquet also
 * has float32 ids, and times, whose units the entry does not give. */
static bool may_misread_ids(const sf_grammar *grammar, const sf_transform *how, uint64_t largest)
{
    if (how->notation != SF_DECIMAL)
        return false;
    if (grammar->format == SF_PARQUET)
        return largest >> FLT_MANT_DIG;
    int64_t id = (int64_t)largest;
    return id >= 1LL << DBL_MANT_DIG && id >> __builtin_ctzll(largest) < 1LL << DBL_MANT_DIG;
}

/* libsvm's label:weight passed for a feature, and the label for missing. */
static bool may_misread_label(const sf_entry_reader *entry, const sf_grammar *grammar,
                              const sf_slot *slot, const sf_binding *binding)
{
    return grammar->format == SF_LIBSVM && slot->kind != SF_TEXT &&
           !grammar->mapping->addresses.at[binding->address].name &&
           (!sf_slot_is_fixed(slot) || sf_entry_repairs(entry, slot->field).filled);
}

bool sf_entry_may_be_misread(const sf_entry_reader *entry, const uint64_t *largest,
                             const sf_recipe *recipe)
{
    const sf_grammar *grammar = &recipe->grammar;
    const sf_mapping *mapping = grammar->mapping;
    if (entry->version > 1 || !mapping)
        return false;
    if (entry->index->counts[offsetof(sf_tally, continued) / sizeof(uint64_t)])
        return true; /* stray quotes may have swallowed rows */
    const sf_schema *written = grammar->rules.written ? grammar->rules.written : recipe->schema;
    for (size_t i = 0; i < written->slots.count; i++) {
        const sf_slot *slot = &written->slots.at[i];
        if (!slot->used)
            continue;
        const sf_supply *supply = &mapping->supplies.at[i];
        const sf_binding *binding = &mapping->bindings.at[supply->binding];
        const sf_transform *how = &mapping->transforms.at[binding->transform];
        if (may_misread_lists(grammar, slot, supply, how) ||
            may_misread_ids(grammar, how, slot->kind == SF_IDS ? largest[slot->field] : 0) ||
            may_misread_label(entry, grammar, slot, binding))
            return true;
    }
    return false;
}
