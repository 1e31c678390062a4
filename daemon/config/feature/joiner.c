#include "daemon/config/feature/joiner.h"

#include "pack/gathered.h"

#define NAME_BYTES (2 * SF_MAX_NAME + 16)

/* One join, whose keys have been looked up. */
typedef struct {
    joiner *joiner;
    const sf_slot *on;
    join_table side;
    uint32_t rows; /* the array of the side's rows */
} join_site;

static sf_result offer(const join_site *site, const char *name, const sf_slot *model,
                       uint32_t array, const sf_slot *origin, sf_error *error)
{
    joiner *self = site->joiner;
    if (sf_schema_find(self->schema, name) || sf_columns_find_gathered(self->columns, name))
        return sf_fail(error, SF_INVALID, "a join makes the column '%s', and there is one already",
                       name);
    if (self->offered && !self->offered(self, name, &site->side, origin))
        return sf_fail_memory(error);
    return sf_columns_add_gathered(self->columns, name, model, array, error);
}

/* Where both have lists, NAME.lengths says how many of the values each key gave. */
static sf_result add_column(const join_site *site, const sf_slot *slot, sf_error *error)
{
    static const sf_slot list = {.kind = SF_IDS, .width = 1};
    const sf_slot_choice *choice = site->joiner->choice;
    char name[NAME_BYTES], lengths_name[NAME_BYTES];
    snprintf(name, sizeof name, "%s.%s", site->on->name, slot->name);
    snprintf(lengths_name, sizeof lengths_name, "%s.%s.lengths", site->on->name, slot->name);
    bool is_nested =
        !sf_slot_is_fixed(slot) && !(sf_slot_is_fixed(site->on) && site->on->width == 1);
    bool wants_values = sf_slot_choice_has(choice, name);
    bool wants_lengths =
        is_nested && choice->name_count && sf_slot_choice_has(choice, lengths_name);
    if (!wants_values && !wants_lengths)
        return SF_OK;
    uint32_t values, lengths;
    SF_TRY(sf_columns_add_take(site->joiner->columns, &site->side.table->fields.at[slot->field],
                               site->rows, &values, wants_lengths ? &lengths : NULL, error));
    sf_slot joined = sf_joined_slot(site->on, slot);
    SF_TRY(offer(site, name, &joined, values, slot, error));
    return wants_lengths ? offer(site, lengths_name, &list, lengths, NULL, error) : SF_OK;
}

/* ON.@DATASET, which is served only by name, has 1 for each key that was found and else 0. */
static sf_result add_matches(const join_site *site, size_t key, sf_error *error)
{
    static const sf_slot list = {.kind = SF_IDS, .width = 1};
    const sf_slot_choice *choice = site->joiner->choice;
    uint32_t matches;
    if (!choice->name_count || !sf_slot_choice_has(choice, site->side.matches))
        return SF_OK;
    SF_TRY(sf_columns_add_matches(site->joiner->columns, &site->side.indexes[key], site->rows,
                                  &matches, error));
    return offer(site, site->side.matches, &list, matches, NULL, error);
}

static sf_result add_further_joins(const join_site *site, sf_error *error)
{
    const feature_config *features = &site->side.dataset->features;
    const sf_slot *slots = site->side.dataset->schema.slots.at;
    for (size_t i = 0; i < features->joins.count; i++) {
        const join_config *join = &features->joins.at[i];
        sf_slot on = sf_joined_slot(site->on, &slots[join->on]);
        if (snprintf(on.name, SF_MAX_NAME, "%s.%s", site->on->name, slots[join->on].name) >=
            SF_MAX_NAME)
            return sf_fail(error, SF_LIMIT, "the joins make a name of over %d bytes: %s...",
                           SF_MAX_NAME - 1, on.name);
        if (!sf_slot_choice_has_below(site->joiner->choice, on.name))
            continue;
        SF_TRY(sf_columns_add_take(site->joiner->columns,
                                   &site->side.table->fields.at[slots[join->value].field],
                                   site->rows, &on.field, NULL, error));
        SF_TRY(joiner_add(site->joiner, &site->side, i, &on, error));
    }
    return SF_OK;
}

sf_result joiner_find_key(const dataset_config *from, size_t nth, const dataset_config *side,
                          size_t *key, sf_error *error)
{
    const join_config *join = &from->features.joins.at[nth];
    const feature_config *features = &side->features;
    for (*key = 0; *key < features->side_keys.count; ++*key)
        if (strcmp(side->schema.slots.at[features->side_keys.at[*key].slot].name, join->key) == 0)
            return SF_OK;
    return sf_fail(error, SF_NOT_FOUND, "a reload has changed the join of '%s': load '%s' again",
                   join->dataset, from->name);
}

sf_result joiner_add(joiner *self, const join_table *from, size_t nth, const sf_slot *on,
                     sf_error *error)
{
    join_site site = {.joiner = self, .on = on};
    size_t key;
    SF_TRY(self->find(self, from->dataset->features.joins.at[nth].dataset, &site.side, error));
    const dataset_config *side = site.side.dataset;
    SF_TRY(joiner_find_key(from->dataset, nth, side, &key, error));
    SF_TRY(sf_columns_add_lookup(self->columns, &site.side.indexes[key], on->field,
                                 &from->counts[nth], &site.rows, error));
    char matches[NAME_BYTES];
    snprintf(matches, sizeof matches, "%s.@%s", on->name, side->name);
    site.side.matches = matches;
    SF_TRY(add_matches(&site, key, error));
    for (size_t i = 0; i < side->schema.slots.count; i++) {
        const sf_slot *slot = &side->schema.slots.at[i];
        if (sf_slot_is_served(slot) && slot->kind != SF_TEXT &&
            i != side->features.side_keys.at[key].slot)
            SF_TRY(add_column(&site, slot, error));
    }
    return add_further_joins(&site, error);
}

sf_result joiner_add_on(joiner *self, const join_table *from, uint32_t slot, const sf_slot *on,
                        sf_error *error)
{
    const feature_config *features = &from->dataset->features;
    for (size_t i = 0; i < features->joins.count; i++)
        if (features->joins.at[i].on == slot && sf_slot_choice_has_below(self->choice, on->name))
            SF_TRY(joiner_add(self, from, i, on, error));
    return SF_OK;
}

sf_result joiner_add_all(joiner *self, const join_table *from, sf_error *error)
{
    const feature_config *features = &from->dataset->features;
    const sf_slot *slots = from->dataset->schema.slots.at;
    for (size_t i = 0; i < features->joins.count; i++) {
        const join_config *join = &features->joins.at[i];
        sf_slot on = slots[join->on];
        if (!sf_slot_choice_has_below(self->choice, on.name))
            continue;
        SF_TRY(
            sf_columns_add_field_array(self->columns, slots[join->value].field, &on.field, error));
        SF_TRY(joiner_add(self, from, i, &on, error));
    }
    return SF_OK;
}
