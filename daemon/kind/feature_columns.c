#include "daemon/kind/feature_columns.h"

#include <stdlib.h>

#include "daemon/config/feature/hidden.h"
#include "daemon/config/feature/histories.h"
#include "daemon/kind/item_options.h"
#include "daemon/pass/column_builder.h"
#include "pack/gathered.h"
#include "pack/groups.h"
#include "pack/history.h"
#include "pack/nested.h"

#define TARGETS "next"
#define NEGATIVES "negative"
#define LOG_Q ".log_q"

/* The batch, or one that is nested in it. */
typedef struct {
    column_builder builder;
    sf_columns *columns;
    const dataset_config *dataset;
    const pass_features *features;
    const reader_rows *rows;
    const item_options *items;
    uint32_t targets; /* the array of the sequences' next items, or SF_NO_ARRAY */
} batch_part;

static bool is_chosen(const batch_part *self, const char *name)
{
    return sf_slot_choice_has(&self->builder.choice, name);
}

static sf_result offer(batch_part *self, const derived_column *column, sf_error *error)
{
    return column_builder_offer(&self->builder, column->model.name, &column->model, column->slot,
                                error);
}

/* NAME.log_q, in the shape of the column that `model` describes. */
static sf_result add_log_q(batch_part *self, const sf_slot *model, uint32_t values, sf_error *error)
{
    char name[SF_MAX_NAME + sizeof LOG_Q];
    snprintf(name, sizeof name, "%s" LOG_Q, model->name);
    sf_slot log_q = {.kind = SF_FLOATS, .width = 1};
    if (!is_chosen(self, name))
        return SF_OK;
    if (sf_slot_is_fixed(model))
        log_q =
            (sf_slot){.kind = SF_FLOATS, .dense = true, .rank = model->rank, .width = model->width};
    memcpy(log_q.shape, model->shape, log_q.rank * sizeof *log_q.shape);
    if (values == SF_NO_ARRAY)
        SF_TRY(sf_columns_add_field_array(self->columns, model->field, &values, error));
    SF_TRY(
        sf_columns_add_log_q(self->columns, self->items->draws.index, values, &log_q.field, error));
    return column_builder_offer(&self->builder, name, &log_q, SF_NO_SLOT, error);
}

/* ---- Histories ---- */

typedef struct {
    const history_config *named;
    const sf_history *history;
    sf_event_choice choice;
    uint32_t runs; /* an array */
} event_list;

static sf_result gather_events(batch_part *self, const event_list *events, uint32_t slot,
                               bool as_view, uint32_t *array, sf_error *error)
{
    const sf_history_column *column =
        &events->history->columns[history_column_of(events->named, slot)];
    return sf_columns_add_event_values(self->columns, column, events->runs, as_view, array, error);
}

static sf_result add_event_column(batch_part *self, const event_list *events, const char *prefix,
                                  uint32_t slot, sf_error *error)
{
    sf_slot list = {
        .width = 1, .place_width = slot_at(self->dataset, slot)->width, .field = SF_NO_ARRAY};
    bool are_positives = events->choice == SF_TARGETS && slot == self->items->item;
    bool is_view = events->choice == SF_EARLIER_EVENTS;
    derived_column column;
    SF_TRY(derived_column_of(&self->builder, prefix, slot, list, &column, error));
    if (is_chosen(self, column.model.name) || are_positives)
        SF_TRY(gather_events(self, events, slot, is_view, &column.model.field, error));
    SF_TRY(offer(self, &column, error));
    if (are_positives)
        SF_TRY(add_log_q(self, &column.model, self->targets = column.model.field, error));
    if (!column_builder_wants_joins(&self->builder, &column))
        return SF_OK;
    uint32_t key = key_slot_of(self->dataset, slot), keys = column.model.field;
    if (key != slot || is_view || keys == SF_NO_ARRAY)
        SF_TRY(gather_events(self, events, key, false, &keys, error));
    return column_builder_join(&self->builder, &column, keys, error);
}

static sf_result add_events(batch_part *self, const history_config *named, sf_event_choice choice,
                            sf_error *error)
{
    const char *prefix = choice == SF_TARGETS ? TARGETS : named->spec.name;
    event_list events = {.named = named, .choice = choice};
    if (choice == SF_TARGETS
            ? !sf_slot_choice_covers(&self->builder.choice, prefix) /* negatives need them */
            : !sf_slot_choice_has_below(&self->builder.choice, prefix))
        return SF_OK;
    SF_TRY(
        pass_features_history(self->features, self->builder.pass, named, &events.history, error));
    SF_TRY(sf_columns_add_event_runs(self->columns, events.history, choice, self->rows->split,
                                     &events.runs, error));
    for (size_t i = 0; i < named->served; i++)
        SF_TRY(add_event_column(self, &events, prefix, named->spec.slots[i], error));
    return SF_OK;
}

static sf_result add_histories(batch_part *self, sf_error *error)
{
    const feature_config *features = &self->dataset->features;
    if (!self->features->history_count && !self->builder.choice.name_count)
        return SF_OK; /* a host's share has none, and refuses only those that are named */
    for (size_t i = 0; i < features->histories.count; i++) {
        const history_config *each = &features->histories.at[i];
        bool is_sequence = self->rows->sequences && self->rows->sequences->spec == &each->spec;
        SF_TRY(add_events(self, each, is_sequence ? SF_INPUTS : SF_EARLIER_EVENTS, error));
        if (is_sequence)
            SF_TRY(add_events(self, each, SF_TARGETS, error));
    }
    return SF_OK;
}

/* ---- Items ---- */

static sf_result add_negatives(batch_part *self, sf_error *error)
{
    sf_negatives_spec spec = self->items->draws;
    sf_slot model = {.dense = true, .width = 1};
    if (self->items->item == SF_NO_SLOT ||
        !sf_slot_choice_has_below(&self->builder.choice, NEGATIVES))
        return SF_OK;
    if ((spec.positions = self->targets) != SF_NO_ARRAY)
        model = (sf_slot){.width = 1, .place_width = spec.count};
    else if (!spec.is_shared)
        model = (sf_slot){.dense = true, .rank = 1, .shape = {spec.count}, .width = spec.count};
    derived_column column;
    sf_negative_arrays arrays;
    SF_TRY(sf_columns_add_negatives(self->columns, spec, &arrays, error));
    model.field = arrays.values;
    SF_TRY(derived_column_of(&self->builder, NEGATIVES, self->items->item, model, &column, error));
    SF_TRY(offer(self, &column, error));
    model.kind = SF_FLOATS;
    model.field = arrays.log_q;
    SF_TRY(column_builder_offer(&self->builder, NEGATIVES LOG_Q, &model, SF_NO_SLOT, error));
    return column_builder_join(&self->builder, &column, arrays.keys, error);
}

static sf_result add_seen(batch_part *self, sf_error *error)
{
    derived_column column;
    if (self->items->seen == SF_NO_SLOT)
        return SF_OK;
    SF_TRY(derived_column_of(&self->builder, "seen", self->items->seen, (sf_slot){.width = 1},
                             &column, error));
    if (is_chosen(self, column.model.name))
        SF_TRY(sf_columns_add_seen(self->columns, self->builder.source->seen, &column.model.field,
                                   error));
    return offer(self, &column, error);
}

static sf_result check_items(const batch_part *self, sf_error *error)
{
    const sf_schema *schema = &self->dataset->schema;
    const sf_history *sequences = self->rows->sequences;
    uint32_t item = self->items->item;
    const sf_slot_choice taken = {
        .parts = (const char *[]){NEGATIVES}, .part_count = 1, .is_only_parts = true};
    for (size_t i = 0; item != SF_NO_SLOT && i < schema->slots.count; i++)
        if (sf_slot_choice_covers(&taken, schema->slots.at[i].name))
            return sf_fail(error, SF_INVALID, "the negatives' columns clash with the slot '%s'",
                           schema->slots.at[i].name);
    if (item == SF_NO_SLOT || !sequences)
        return SF_OK;
    const history_config *named = SF_CONTAINER_OF(sequences->spec, const history_config, spec);
    if (history_column_of(named, item) < named->served && slot_at(self->dataset, item)->width == 1)
        return SF_OK;
    return sf_fail(
        error, SF_INVALID,
        "negatives of sequences need a slot of one value that history '%s' lists in \"of\"",
        named->spec.name);
}

/* ---- Parts ---- */

/* Each part offers all columns, and its choice takes its own. */
static sf_result fill_part(batch_part *self, sf_error *error)
{
    const sf_subset *subset = &self->rows->subset;
    if (subset->downsampling->is_on && is_chosen(self, subset->downsampling->column))
        SF_TRY(sf_columns_add_sample_rate(self->columns, subset, error));
    SF_TRY(column_builder_join_records(&self->builder, error));
    SF_TRY(add_histories(self, error));
    if (self->items->item != SF_NO_SLOT && !self->rows->sequences)
        SF_TRY(add_log_q(self, slot_at(self->dataset, self->items->item), SF_NO_ARRAY, error));
    SF_TRY(add_negatives(self, error));
    SF_TRY(add_seen(self, error));
    return column_builder_finish(&self->builder, subset->blocks->layout, error);
}

/* `names` and `rows` are as for sf_slot_choice's parts and sf_columns_add_nested. */
static sf_result add_nested(const batch_part *outer, const char *const *names, size_t name_count,
                            uint32_t rows, const char *prefix, sf_error *error)
{
    sf_columns columns = {0};
    batch_part self = *outer;
    self.columns = &columns;
    self.targets = SF_NO_ARRAY;
    column_builder_open(&self.builder, outer->builder.pass, outer->builder.params,
                        outer->builder.source, &columns);
    self.builder.choice.parts = names;
    self.builder.choice.part_count = name_count;
    self.builder.choice.is_only_parts = true;
    sf_result result = fill_part(&self, error);
    column_builder_close(&self.builder);
    if (result == SF_OK && columns.table.count)
        return sf_columns_add_nested(outer->columns, &columns, rows, prefix, error);
    sf_columns_free(&columns);
    return result;
}

/* `nested` has the names that come once for each group, and then that of the negatives. */
static sf_result add_parts(batch_part *self, const char **nested, size_t once, sf_error *error)
{
    bool shares_negatives = self->items->draws.is_shared;
    self->builder.choice.parts = nested;
    self->builder.choice.part_count = once + shares_negatives;
    SF_TRY(check_items(self, error));
    SF_TRY(fill_part(self, error));
    if (shares_negatives)
        SF_TRY(add_nested(self, nested + once, 1, self->items->draws.count, NEGATIVES, error));
    if (!self->rows->are_groups)
        return SF_OK;
    SF_TRY(add_nested(self, nested, once, 0, SF_GROUP_COLUMN, error));
    return sf_columns_add_group_index(self->columns, error);
}

sf_result feature_columns_add(pass_features *features, pass *base, const reader_params *params,
                              const reader_rows *rows, reader_source *source, sf_error *error)
{
    const group_config *groups = &base->dataset->features.groups;
    item_options items;
    SF_TRY(item_options_read(features, base, params, rows, source, &items, error));
    size_t once = rows->are_groups ? groups->once_count : 0;
    const char **nested = malloc((once + 1) * sizeof *nested);
    if (!nested)
        return sf_fail_memory(error);
    for (size_t i = 0; i <= once; i++)
        nested[i] = i < once ? groups->once[i] : NEGATIVES;
    batch_part self = {.columns = &source->columns,
                       .dataset = base->dataset,
                       .features = features,
                       .rows = rows,
                       .items = &items,
                       .targets = SF_NO_ARRAY};
    column_builder_open(&self.builder, base, params, source, self.columns);
    sf_result result = add_parts(&self, nested, once, error);
    column_builder_close(&self.builder);
    free(nested);
    return result;
}
