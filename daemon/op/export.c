/* The op_class that writes a pass's export into the client's buffer. The client makes the file. */
#include <stdlib.h>

#include "daemon/auth/access.h"
#include "daemon/config/exported.h"
#include "daemon/core/to_json.h"
#include "daemon/op/async_op.h"
#include "daemon/pass/join.h"
#include "feature/export_file.h"

typedef struct {
    async_op *op;
    struct side_passes sides;
    json_t *datasets, *tables;
    char *definition;
    sf_export_sections sections;
} export_op;

static bool set(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) == 0;
}

static bool add_table(export_op *self, const join_table *side)
{
    json_t *table = OBJECT({"rows", count_to_json(side->table->rows)}, {"columns", json_object()},
                           {"keys", json_object()});
    bool is_added = set(self->tables, side->dataset->name, table);
    exported_array array;
    for (size_t cursor = 0; is_added && exported_array_next(side->dataset, &cursor, &array);) {
        json_t *group = json_object_get(table, array.group);
        json_t *same = array.field == array.slot->field
                           ? json_object_get(json_object_get(table, "columns"), array.slot->name)
                           : NULL;
        is_added =
            set(group, array.slot->name,
                same ? json_incref(same) : count_to_json(self->sections.count)) &&
            (same || sf_export_add_array(&self->sections, &side->table->fields.at[array.field]));
    }
    return is_added;
}

/* A reader sees only the side rows that it joins, but an export has them all: hence the rights. */
static sf_result add_dataset(export_op *self, const op_request *request,
                             const dataset_config *dataset, sf_error *error)
{
    json_t *keys = exported_keys(dataset->definition);
    if (!set(self->datasets, dataset->name, keys) ||
        (dataset->plugin.count && !set(keys, "format", json_string("arrow"))))
        return sf_fail_memory(error);
    for (size_t i = 0; i < dataset->features.joins.count; i++) {
        const char *name = dataset->features.joins.at[i].dataset;
        join_table side;
        SF_TRY(access_require(request->daemon->config, &request->from->who, name, MAY_READ, error));
        SF_TRY(side_passes_keep(request->daemon, &self->sides, NULL, name, &side, error));
        SF_TRY(joiner_find_key(dataset, i, side.dataset, &(size_t){0}, error));
        if (json_object_get(self->datasets, name))
            continue;
        if (!add_table(self, &side))
            return sf_fail_memory(error);
        SF_TRY(add_dataset(self, request, side.dataset, error));
    }
    return SF_OK;
}

static sf_result list_sections(export_op *self, const op_request *request, pass *source,
                               sf_error *error)
{
    const dataset_config *dataset = pass_dataset(source);
    const sf_fit_header *fit = pass_fit_image(source);
    self->datasets = json_object();
    self->tables = json_object();
    if (!sf_vec_reserve(&self->sections, SF_EXPORT_ARRAYS))
        return sf_fail_memory(error);
    self->sections.count = SF_EXPORT_ARRAYS;
    SF_TRY(add_dataset(self, request, dataset, error));
    self->definition = json_to_text(OBJECT({"dataset", json_string(dataset->name)},
                                           {"datasets", json_incref(self->datasets)},
                                           {"tables", json_incref(self->tables)}));
    if (!self->definition)
        return sf_fail_memory(error);
    self->sections.at[SF_EXPORT_DEFINITION] =
        (sf_export_section){self->definition, strlen(self->definition)};
    self->sections.at[SF_EXPORT_FIT] = (sf_export_section){fit, fit ? fit->bytes : 0};
    return SF_OK;
}

static bool completed(void *state, sf_error *outcome)
{
    export_op *self = state;
    side_passes_release(&self->sides);
    json_decref(self->datasets);
    json_decref(self->tables);
    free(self->definition);
    free(self->sections.at);
    return false;
}

/* SF_PENDING while the pass or a side loads; the client then asks anew. */
static sf_result check(void *state, async_op *op, const op_request *request, op_setup *setup,
                       sf_error *error)
{
    export_op *self = state;
    pass *source;
    SF_TRY(pass_by_id(request->daemon, request->pass, &source, error));
    const dataset_config *dataset = pass_dataset(source);
    SF_TRY(access_require(request->daemon->config, &request->from->who, dataset->name, MAY_READ,
                          error));
    if (!dataset_can(dataset, HAS_SLOTS))
        return sf_fail(error, SF_INVALID, "%s has no slots to export", dataset->mode->noun);
    SF_TRY(pass_outcome(source, error));
    self->op = op;
    *setup = (op_setup){.pool = request->from->budget->pool, .pass = source, .pins_pass = true};
    sf_result result = list_sections(self, request, source, error);
    if (result != SF_OK)
        completed(self, error);
    return result;
}

static sf_result write_image(void *context, size_t lane, size_t item, sf_error *error)
{
    export_op *self = context;
    sf_shm_view *view = &async_op_buffer(self->op)->view;
    view->counts = (sf_shm_counts){.keys = sf_export_write(&self->sections, NULL) / 8};
    SF_TRY(view->allocate(view, error));
    sf_export_write(&self->sections, view->memory);
    return SF_OK;
}

static sf_result may_start(void *state, op_work *work, sf_error *error)
{
    static const sf_phase phases[] = {{.work = write_image}, {0}};
    *work = (op_work){.phases = phases, .context = state};
    return SF_OK;
}

const op_class export_class = {.state_bytes = sizeof(export_op),
                               .check = check,
                               .may_start = may_start,
                               .completed = completed};
