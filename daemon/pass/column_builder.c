#include "daemon/pass/column_builder.h"

#include "daemon/config/feature/hidden.h"
#include "daemon/config/feature/options.h"
#include "daemon/config/feature/stack.h"
#include "daemon/pass/describe.h"
#include "daemon/pass/join.h"
#include "daemon/pass/pass_internal.h"

static bool note(column_builder *self, const char *name, json_t *origin)
{
    return (self->origins =
                json_merged(self->origins ? self->origins : json_object(), OBJECT({name, origin})));
}

/* ---- Joins ---- */

static sf_result find_side(joiner *base, const char *name, join_table *side, sf_error *error)
{
    column_builder *self = SF_CONTAINER_OF(base, column_builder, joiner);
    return side_passes_keep(self->pass->daemon, &self->source->sides, self->source->same_sides,
                            name, side, error);
}

static bool note_joined(joiner *base, const char *name, const join_table *side, const sf_slot *slot)
{
    json_t *origin = slot ? json_merged(pass_describe_origin(side->owner, slot),
                                        OBJECT({"matches", json_string(side->matches)}))
                          : json_object();
    return note(SF_CONTAINER_OF(base, column_builder, joiner), name, origin);
}

bool column_builder_wants_joins(const column_builder *self, const derived_column *column)
{
    const feature_config *features = &self->pass->dataset->features;
    bool has_any = false;
    for (size_t i = 0; i < features->joins.count; i++)
        has_any |= features->joins.at[i].on == column->slot;
    return has_any && sf_slot_choice_has_below(&self->choice, column->model.name);
}

sf_result column_builder_join(column_builder *self, const derived_column *column, uint32_t keys,
                              sf_error *error)
{
    join_table own = pass_join_table(self->pass);
    sf_slot on = column->model;
    on.field = keys;
    return joiner_add_on(&self->joiner, &own, column->slot, &on, error);
}

sf_result column_builder_join_records(column_builder *self, sf_error *error)
{
    join_table own = pass_join_table(self->pass);
    return joiner_add_all(&self->joiner, &own, error);
}

/* ---- Offers ---- */

sf_result derived_column_of(const column_builder *self, const char *prefix, uint32_t slot,
                            sf_slot model, derived_column *column, sf_error *error)
{
    const sf_slot *origin = slot_at(self->pass->dataset, slot);
    *column = (derived_column){model, slot};
    column->model.kind = origin->kind;
    if (snprintf(column->model.name, SF_MAX_NAME, "%s.%s", prefix, origin->name) >= SF_MAX_NAME)
        return sf_fail(error, SF_LIMIT, "the column '%s.%s' has a name of over %d bytes", prefix,
                       origin->name, SF_MAX_NAME - 1);
    return SF_OK;
}

sf_result column_builder_offer(column_builder *self, const char *name, const sf_slot *model,
                               uint32_t origin, sf_error *error)
{
    const dataset_config *dataset = self->pass->dataset;
    if (!sf_slot_choice_has(&self->choice, name))
        return SF_OK;
    if (sf_schema_find(&dataset->schema, name) ||
        sf_columns_find_gathered(self->joiner.columns, name))
        return sf_fail(error, SF_INVALID,
                       "the reader makes the column '%s', and there is one already", name);
    if (origin != SF_NO_SLOT &&
        !note(self, name, pass_describe_ids(self->pass, slot_at(dataset, origin))))
        return sf_fail_memory(error);
    return sf_columns_add_gathered(self->joiner.columns, name, model, model->field, error);
}

/* ---- The end ---- */

static sf_result describe_gathered(const column_builder *self, sf_error *error)
{
    const sf_columns *columns = self->joiner.columns;
    json_t **all = &self->source->gathered;
    for (size_t i = 0; i < columns->gathered.count; i++) {
        const sf_slot *gathered = &columns->gathered.at[i],
                      *own =
                          sf_schema_find(self->joiner.schema, gathered->name); /* which is padded */
        json_t *origin = own ? pass_describe_ids(self->pass, own)
                             : json_incref(json_object_get(self->origins, gathered->name));
        json_t *slot = json_merged(slot_describe(gathered), origin || own ? origin : json_object());
        if (!(*all = json_appended(*all ? *all : json_array(), slot)))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

static bool describe_stack(joiner *base, const sf_slot *column, const sf_slot *const *slots,
                           size_t count)
{
    json_t **all = &SF_CONTAINER_OF(base, column_builder, joiner)->source->gathered;
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++)
        names = json_appended(names, json_string(slots[i]->name));
    json_t *described = json_merged(slot_describe(column), OBJECT({"slots", names}));
    return (*all = json_appended(*all ? *all : json_array(), described));
}

sf_result column_builder_finish(column_builder *self, const sf_block *layout, sf_error *error)
{
    SF_TRY(padding_add(&self->joiner, self->params->pad, self->params->pad_side, error));
    SF_TRY(describe_gathered(self, error));
    if (!self->choice.is_only_parts)
        SF_TRY(stacks_add(&self->joiner, self->params->stack, describe_stack, error));
    return sf_columns_add_slots(self->joiner.columns, self->joiner.schema, layout, &self->choice,
                                error);
}

static bool omits(const reader_params *params, const char *array)
{
    bool is_named = false;
    for (size_t i = 0; i < params->n_omit; i++)
        is_named |= strcmp(params->omit[i], array) == 0;
    return is_named;
}

void column_builder_open(column_builder *self, pass *base, const reader_params *params,
                         reader_source *source, sf_columns *columns)
{
    *self = (column_builder){
        .joiner = {columns, &self->choice, &base->dataset->schema, find_side, note_joined},
        .choice = {.names = params->slots,
                   .name_count = params->n_slots,
                   .int32_ids = params->int32_ids,
                   .omits_lengths = omits(params, "lengths"),
                   .omits_offsets = omits(params, "offsets")},
        .pass = base,
        .params = params,
        .source = source};
}

void column_builder_close(column_builder *self)
{
    json_decref(self->origins);
}

sf_result pass_add_slots(pass *base, const reader_params *params, reader_source *source,
                         const sf_block *layout, sf_error *error)
{
    column_builder self;
    column_builder_open(&self, base, params, source, &source->columns);
    sf_result result = column_builder_join_records(&self, error);
    if (result == SF_OK)
        result = column_builder_finish(&self, layout, error);
    column_builder_close(&self);
    return result;
}
