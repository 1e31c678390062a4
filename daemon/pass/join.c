#include "daemon/pass/join.h"

#include <stdlib.h>

#include "daemon/pass/describe.h"
#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"
#include "pack/gathered.h"
#include "pack/slots.h"

#define NAME_BYTES (2 * SF_MAX_NAME + 16)

typedef struct side_pass {
    pass_ref ref;
    SLIST_ENTRY(side_pass) link;
} side_pass;

void side_passes_release(struct side_passes *sides)
{
    for (side_pass *first; (first = SLIST_FIRST(sides));) {
        SLIST_REMOVE_HEAD(sides, link);
        pass_ref_drop(&first->ref);
        free(first);
    }
}

sf_result side_pass_find(daemon_context *daemon, const char *name, pass **side, sf_error *error)
{
    if (pass_by_name(daemon, name, side, error) != SF_OK) {
        load_params params = {.config = daemon->config,
                              .dataset = config_dataset(daemon->config, name, NULL),
                              .published = true};
        if (!params.dataset || !params.dataset->files.count)
            return error->result;
        SF_TRY(pass_load(daemon, &params, side, error));
    }
    return pass_outcome(*side, error);
}

static pass *find_kept(const struct side_passes *sides, const char *name)
{
    side_pass *each = sides ? SLIST_FIRST(sides) : NULL;
    while (each && strcmp(each->ref.pass->dataset->name, name) != 0)
        each = SLIST_NEXT(each, link);
    return each ? each->ref.pass : NULL;
}

static sf_result keep_side(daemon_context *daemon, reader_source *source, const char *name,
                           pass **side, sf_error *error)
{
    if ((*side = find_kept(&source->sides, name)))
        return SF_OK;
    if (!(*side = find_kept(source->same_sides, name)) &&
        side_pass_find(daemon, name, side, error) != SF_OK) {
        sf_error_within(error, "the joined dataset '%s'", name);
        return error->result;
    }
    side_pass *kept = calloc(1, sizeof *kept);
    if (!kept)
        return sf_fail_memory(error);
    kept->ref.role = PASS_PIN;
    pass_ref_take(&kept->ref, *side);
    SLIST_INSERT_HEAD(&source->sides, kept, link);
    return SF_OK;
}

/* One join, whose keys a reader's arrays have. */
typedef struct {
    reader_source *source;
    const sf_slot_choice *choice;
    const sf_schema *schema; /* of the reader's own pass */
    pass *from;
    size_t nth; /* among that pass's joins */
    sf_slot on; /* as the reader sees it; its field is the keys' array */
} join_site;

static sf_result offer(const join_site *site, const char *name, const sf_slot *model,
                       uint32_t array, json_t *origin, sf_error *error)
{
    reader_source *source = site->source;
    bool is_taken = sf_schema_find(site->schema, name) || json_object_get(source->origins, name);
    source->origins =
        json_merged(source->origins ? source->origins : json_object(), OBJECT({name, origin}));
    if (is_taken)
        return sf_fail(error, SF_INVALID, "a join makes the column '%s', and there is one already",
                       name);
    return source->origins ? sf_columns_add_gathered(&source->columns, name, model, array, error)
                           : sf_fail_memory(error);
}

/* Where both have lists, NAME.lengths says how many of the values each key gave. */
static sf_result add_column(const join_site *site, pass *side, const sf_slot *slot, uint32_t rows,
                            sf_error *error)
{
    static const sf_slot list = {.kind = SF_IDS, .width = 1};
    char name[NAME_BYTES], lengths_name[NAME_BYTES];
    snprintf(name, sizeof name, "%s.%s", site->on.name, slot->name);
    snprintf(lengths_name, sizeof lengths_name, "%s.%s.lengths", site->on.name, slot->name);
    bool is_nested =
        !sf_slot_is_fixed(slot) && !(sf_slot_is_fixed(&site->on) && site->on.width == 1);
    bool wants_values = sf_slot_choice_has(site->choice, name);
    bool wants_lengths =
        is_nested && site->choice->name_count && sf_slot_choice_has(site->choice, lengths_name);
    if (!wants_values && !wants_lengths)
        return SF_OK;
    uint32_t values, lengths;
    SF_TRY(sf_columns_add_take(&site->source->columns, &side->side->table.fields.at[slot->field],
                               rows, &values, wants_lengths ? &lengths : NULL, error));
    sf_slot joined = sf_joined_slot(&site->on, slot);
    SF_TRY(offer(site, name, &joined, values, pass_describe_origin(side, slot), error));
    return wants_lengths ? offer(site, lengths_name, &list, lengths, json_object(), error) : SF_OK;
}

static sf_result add_join(const join_site *site, sf_error *error);

static sf_result add_further_joins(const join_site *site, pass *side, uint32_t rows,
                                   sf_error *error)
{
    const feature_config *features = &side->dataset->features;
    const sf_slot *slots = side->dataset->schema.slots.at;
    for (size_t i = 0; i < features->joins.count; i++) {
        const join_config *join = &features->joins.at[i];
        join_site further = *site;
        further.from = side;
        further.nth = i;
        further.on = sf_joined_slot(&site->on, &slots[join->on]);
        if (snprintf(further.on.name, SF_MAX_NAME, "%s.%s", site->on.name, slots[join->on].name) >=
            SF_MAX_NAME)
            return sf_fail(error, SF_LIMIT, "the joins make a name of over %d bytes: %s...",
                           SF_MAX_NAME - 1, further.on.name);
        if (!sf_slot_choice_has_below(site->choice, further.on.name))
            continue;
        SF_TRY(sf_columns_add_take(&site->source->columns,
                                   &side->side->table.fields.at[slots[join->value].field], rows,
                                   &further.on.field, NULL, error));
        SF_TRY(add_join(&further, error));
    }
    return SF_OK;
}

static sf_result add_join(const join_site *site, sf_error *error)
{
    const join_config *join = &site->from->dataset->features.joins.at[site->nth];
    pass *side;
    SF_TRY(keep_side(site->from->daemon, site->source, join->dataset, &side, error));
    const sf_schema *schema = &side->dataset->schema;
    size_t key = 0;
    while (side->side && key < side->side->key_count &&
           strcmp(schema->slots.at[side->side->keys[key].slot].name, join->key) != 0)
        key++;
    if (!side->side || key == side->side->key_count)
        return sf_fail(error, SF_NOT_FOUND,
                       "a reload has changed the join of '%s': load '%s' again", join->dataset,
                       site->from->dataset->name);
    uint32_t rows;
    SF_TRY(sf_columns_add_lookup(&site->source->columns, &side->side->indexes[key], site->on.field,
                                 &site->from->join_counts[site->nth], &rows, error));
    for (size_t i = 0; i < schema->slots.count; i++) {
        const sf_slot *slot = &schema->slots.at[i];
        if (sf_slot_is_served(slot) && slot->kind != SF_TEXT && i != side->side->keys[key].slot)
            SF_TRY(add_column(site, side, slot, rows, error));
    }
    return add_further_joins(site, side, rows, error);
}

sf_result pass_add_slots(pass *self, const reader_params *params, reader_source *source,
                         const sf_block *layout, sf_error *error)
{
    const sf_schema *schema = &self->dataset->schema;
    const feature_config *features = &self->dataset->features;
    sf_slot_choice choice = {.names = params->slots, .name_count = params->n_slots};
    for (size_t i = 0; i < features->joins.count; i++) {
        const join_config *join = &features->joins.at[i];
        join_site site = {source, &choice, schema, self, i, schema->slots.at[join->on]};
        if (!sf_slot_choice_has_below(&choice, site.on.name))
            continue;
        SF_TRY(sf_columns_add_field_array(&source->columns, schema->slots.at[join->value].field,
                                          &site.on.field, error));
        SF_TRY(add_join(&site, error));
    }
    return reader_source_add_slots(source, params, schema, layout, error);
}
