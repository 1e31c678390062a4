#include "daemon/pass/join.h"

#include <stdlib.h>

#include "daemon/pass/describe.h"
#include "daemon/pass/load.h"
#include "daemon/pass/pass_internal.h"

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

static join_table table_of(pass *self)
{
    return (join_table){.dataset = self->dataset,
                        .counts = self->join_counts,
                        .table = self->side ? &self->side->table : NULL,
                        .indexes = self->side ? self->side->indexes : NULL,
                        .owner = self};
}

sf_result side_passes_keep(daemon_context *daemon, struct side_passes *sides,
                           const struct side_passes *same, const char *name, join_table *table,
                           sf_error *error)
{
    pass *side = find_kept(sides, name);
    bool is_new = !side;
    if (is_new && !(side = find_kept(same, name)) &&
        side_pass_find(daemon, name, &side, error) != SF_OK) {
        sf_error_within(error, "the joined dataset '%s'", name);
        return error->result;
    }
    *table = table_of(side);
    if (!is_new)
        return SF_OK;
    side_pass *kept = calloc(1, sizeof *kept);
    if (!kept)
        return sf_fail_memory(error);
    kept->ref.role = PASS_PIN;
    pass_ref_take(&kept->ref, side);
    SLIST_INSERT_HEAD(sides, kept, link);
    return SF_OK;
}

typedef struct {
    joiner joiner;
    daemon_context *daemon;
    reader_source *source;
} reader_joiner;

static sf_result find_side(joiner *base, const char *name, join_table *side, sf_error *error)
{
    reader_joiner *self = SF_CONTAINER_OF(base, reader_joiner, joiner);
    return side_passes_keep(self->daemon, &self->source->sides, self->source->same_sides, name,
                            side, error);
}

static bool note_origin(joiner *base, const char *name, const join_table *side, const sf_slot *slot)
{
    reader_source *source = SF_CONTAINER_OF(base, reader_joiner, joiner)->source;
    json_t *origin = slot ? json_merged(pass_describe_origin(side->owner, slot),
                                        OBJECT({"matches", json_string(side->matches)}))
                          : json_object();
    source->origins =
        json_merged(source->origins ? source->origins : json_object(), OBJECT({name, origin}));
    return source->origins;
}

sf_result pass_add_slots(pass *self, const reader_params *params, reader_source *source,
                         const sf_block *layout, sf_error *error)
{
    const sf_schema *schema = &self->dataset->schema;
    sf_slot_choice choice = {.names = params->slots, .name_count = params->n_slots};
    reader_joiner joins = {
        {&source->columns, &choice, schema, find_side, note_origin}, self->daemon, source};
    join_table own = table_of(self);
    SF_TRY(joiner_add_all(&joins.joiner, &own, error));
    return reader_source_add_slots(source, params, schema, layout, error);
}
