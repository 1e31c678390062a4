#include "daemon/serving/plan.h"

#include <stdlib.h>

#include "daemon/config/column_ref.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/config/feature/histories.h"
#include "daemon/config/feature/options.h"
#include "daemon/config/feature/stack.h"
#include "daemon/config/format/frame.h"
#include "daemon/serving/narrow.h"
#include "format/arrow/piped.h"

typedef struct {
    joiner joiner;
    serving_plan *plan;
} serving_joiner;

static sf_result find_side(joiner *base, const char *name, join_table *side, sf_error *error)
{
    serving_plan *plan = SF_CONTAINER_OF(base, serving_joiner, joiner)->plan;
    *side = export_side(plan->export, name);
    side->counts = plan->join_counts;
    return SF_OK;
}

static sf_result read_column_names(serving_plan *self, sf_error *error)
{
    json_node at = {.value = json_object_get(self->config.dataset->definition, "columns")};
    config_memory account;
    config_memory_open(&account, NULL);
    sf_result result = column_names_read(at, &self->frame_columns.names, error);
    config_memory_close();
    return result == SF_OK
               ? column_names_take_rest(&at, &self->frame_columns.names, &(bool){0}, error)
               : result;
}

static sf_result open_dataset(serving_plan *self, export *source, sf_error *error)
{
    self->export = export_reference(source);
    SF_TRY(export_config_read(source, &self->config, error));
    SF_TRY(read_column_names(self, error));
    return frame_mapping_read(self->config.dataset, &self->frame_columns.mapping, error);
}

static sf_result open_parsing(serving_plan *self, const sf_slot_choice *choice, sf_error *error)
{
    dataset_config *dataset = self->config.dataset;
    SF_TRY(
        narrow_to(choice, self->columns.is_stacked, dataset, &self->frame_columns.mapping, error));

    sf_format_spec spec = dataset->load_spec.format_spec;
    unsigned arrow_flags = spec.format->flags & (SF_FORMAT_DECODED | SF_FORMAT_COLUMNAR);
    self->frame_columns.ignores_case = arrow_flags != SF_FORMAT_DECODED; /* JSON Lines */
    spec.omits_texts = true;
    self->specs[FROM_TEXT] = spec;
    spec.format = &sf_format_piped_frames;
    spec.options = NULL;
    spec.mapping = &self->frame_columns.mapping;
    self->specs[FROM_FRAMES] = spec;
    return sf_fit_applier_open(&self->applier, &dataset->features.fitted, &self->export->fit,
                               error);
}

/* ---- Histories ---- */

/* Of "past.item.genre", its events need "item.genre". */
static sf_result open_events(const serving_plan *self, served_history *history,
                             const sf_slot_choice *choice, sf_error *error)
{
    const char *prefix = history->config->spec.name;
    size_t bytes = strlen(prefix), count = 0;
    char **names = malloc(choice->name_count * sizeof *names);
    for (size_t i = 0; names && i < choice->name_count; i++)
        if (strncmp(choice->names[i], prefix, bytes) == 0 && choice->names[i][bytes] == '.')
            names[count++] = choice->names[i] + bytes + 1;
    history->events = calloc(1, sizeof *history->events);
    sf_result result = names && history->events ? open_dataset(history->events, self->export, error)
                                                : sf_fail_memory(error);
    if (result == SF_OK)
        result = open_parsing(history->events,
                              &(sf_slot_choice){.names = names, .name_count = count}, error);
    free((void *)names);
    return result;
}

static sf_result offer_events(joiner *joins, const join_table *own, const served_history *history,
                              size_t nth, sf_error *error)
{
    const history_config *named = history->config;
    const sf_slot *slot = slot_at(own->dataset, named->spec.slots[nth]);
    sf_slot list = {.kind = slot->kind, .width = 1, .place_width = slot->width};
    if (snprintf(list.name, SF_MAX_NAME, "%s.%s", named->spec.name, slot->name) >= SF_MAX_NAME)
        return SF_OK; /* and so no one can have named it */
    SF_TRY(sf_columns_add_gathered(joins->columns, list.name, &list,
                                   history->first_array + (uint32_t)nth, error));
    uint32_t key = key_slot_of(own->dataset, named->spec.slots[nth]);
    list.field = history->first_array + (uint32_t)history_column_of(named, key);
    return joiner_add_on(joins, own, named->spec.slots[nth], &list, error);
}

static sf_result add_history(serving_plan *self, joiner *joins, const join_table *own,
                             const history_config *named, sf_error *error)
{
    served_history *history = &self->histories[self->history_count++];
    *history = (served_history){.config = named, .first_array = self->columns.array_count};
    self->columns.array_count += (uint32_t)named->spec.slot_count;
    for (size_t i = 0; i < named->served; i++)
        SF_TRY(offer_events(joins, own, history, i, error));
    return open_events(self, history, joins->choice, error);
}

/* ---- The whole ---- */

static sf_result add_columns(serving_plan *self, const sf_slot_choice *choice,
                             const sf_transformer_options *options, sf_error *error)
{
    const dataset_config *dataset = self->config.dataset;
    serving_joiner joins = {{.columns = &self->columns,
                             .choice = choice,
                             .schema = &dataset->schema,
                             .find = find_side},
                            self};
    join_table own = {.dataset = dataset, .counts = self->join_counts};
    SF_TRY(joiner_add_all(&joins.joiner, &own, error));
    for (size_t i = 0; choice->name_count && i < dataset->features.histories.count; i++)
        if (sf_slot_choice_has_below(choice, dataset->features.histories.at[i].spec.name))
            SF_TRY(
                add_history(self, &joins.joiner, &own, &dataset->features.histories.at[i], error));
    SF_TRY(padding_add(&joins.joiner, options->pad, options->pad_side, error));
    SF_TRY(stacks_add(&joins.joiner, options->stack, NULL, error));
    return sf_columns_add_slots(&self->columns, &dataset->schema, NULL, choice, error);
}

sf_result serving_plan_open(serving_plan *self, export *source,
                            const sf_transformer_options *options, sf_error *error)
{
    sf_slot_choice choice = {.names = (char *const *)options->slots,
                             .name_count = options->slot_count};
    self->has_all_slots = !options->slot_count;
    if (options->header && !(self->header = strdup(options->header)))
        return sf_fail_memory(error);
    SF_TRY(open_dataset(self, source, error));
    SF_TRY(add_columns(self, &choice, options, error));
    return open_parsing(self, &choice, error);
}

void serving_plan_close(serving_plan *self)
{
    for (size_t i = 0; i < self->history_count; i++) {
        if (self->histories[i].events)
            serving_plan_close(self->histories[i].events);
        free(self->histories[i].events);
    }
    sf_columns_free(&self->columns);
    sf_fit_applier_close(&self->applier);
    free(self->header);
    sf_strings_free(&self->frame_columns.names);
    sf_mapping_free(&self->frame_columns.mapping);
    export_config_free(&self->config);
    export_unreference(self->export);
}
