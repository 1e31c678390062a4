#include "daemon/serving/plan.h"

#include <stdlib.h>

#include "daemon/config/column_ref.h"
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

static sf_result add_columns(serving_plan *self, const sf_slot_choice *choice, sf_error *error)
{
    const dataset_config *dataset = self->config.dataset;
    serving_joiner joins = {{.columns = &self->columns,
                             .choice = choice,
                             .schema = &dataset->schema,
                             .find = find_side},
                            self};
    join_table own = {.dataset = dataset, .counts = self->join_counts};
    SF_TRY(joiner_add_all(&joins.joiner, &own, error));
    return sf_columns_add_slots(&self->columns, &dataset->schema, NULL, choice, error);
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

sf_result serving_plan_open(serving_plan *self, export *source,
                            const sf_transformer_options *options, sf_error *error)
{
    sf_slot_choice choice = {.names = (char *const *)options->slots,
                             .name_count = options->slot_count};
    self->export = export_reference(source);
    self->has_all_slots = !options->slot_count;
    if (options->header && !(self->header = strdup(options->header)))
        return sf_fail_memory(error);
    SF_TRY(export_config_read(source, &self->config, error));
    dataset_config *dataset = self->config.dataset;
    SF_TRY(read_column_names(self, error));
    SF_TRY(frame_mapping_read(dataset, &self->frame_columns.mapping, error));
    SF_TRY(add_columns(self, &choice, error));
    SF_TRY(narrow_to(&choice, dataset, &self->frame_columns.mapping, error));

    sf_format_spec spec = dataset->load_spec.format_spec;
    unsigned arrow_flags = spec.format->flags & (SF_FORMAT_DECODED | SF_FORMAT_COLUMNAR);
    self->frame_columns.ignores_case = arrow_flags != SF_FORMAT_DECODED; /* JSON Lines */
    spec.omits_texts = true;
    self->specs[FROM_TEXT] = spec;
    spec.format = &sf_format_piped_frames;
    spec.options = NULL;
    spec.mapping = &self->frame_columns.mapping;
    self->specs[FROM_FRAMES] = spec;
    return sf_fit_applier_open(&self->applier, &dataset->features.fitted, &source->fit, error);
}

void serving_plan_close(serving_plan *self)
{
    sf_columns_free(&self->columns);
    sf_fit_applier_close(&self->applier);
    free(self->header);
    sf_strings_free(&self->frame_columns.names);
    sf_mapping_free(&self->frame_columns.mapping);
    export_config_free(&self->config);
    export_unreference(self->export);
}
