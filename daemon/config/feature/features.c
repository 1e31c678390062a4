#include "daemon/config/feature/features.h"

#include <stdlib.h>

#include "daemon/config/feature/fitted.h"
#include "daemon/config/feature/groups.h"
#include "daemon/config/feature/hidden.h"
#include "daemon/config/feature/histories.h"
#include "daemon/config/feature/join.h"
#include "daemon/config/feature/splits.h"

sf_result features_read(const json_node *at, const config *top, dataset_config *dataset,
                        sf_error *error)
{
    SF_TRY(splits_read(at, dataset, error));
    SF_TRY(joins_read(at, top, dataset, error));
    SF_TRY(histories_read(at, dataset, error));
    SF_TRY(groups_read(at, dataset, error));
    return fitted_read(at, top, dataset, error);
}

sf_result features_bind(dataset_config *dataset, sf_error *error)
{
    SF_TRY(fitted_bind(dataset, error));
    return hidden_slots_bind(dataset, error);
}

static sf_result mark_kept(dataset_config *dataset, sf_error *error)
{
    feature_config *features = &dataset->features;
    const sf_schema *schema = &dataset->schema;
    bool indexes_later = (features->histories.count || features->groups.is_on) &&
                         dataset->share.is_on; /* after an exchange */
    if (!(features->kept = feature_allocate(dataset, schema->field_count, sizeof(bool))))
        return sf_fail_memory(error);
    for (uint32_t field = 0; field < schema->field_count; field++)
        features->kept[field] = schema->by_field[field]->name[0] != '@' || indexes_later;
    for (size_t i = 0; i < features->joins.count; i++)
        features->kept[slot_at(dataset, features->joins.at[i].value)->field] = true;
    for (size_t i = 0; i < features->side_keys.count; i++)
        features->kept[slot_at(dataset, features->side_keys.at[i].value)->field] = true;
    return SF_OK;
}

/* A reload compares definitions, which must so show the order of the splits, and other datasets'
 * joins. */
static sf_result amend_definition(const config *top, dataset_config *dataset, sf_error *error)
{
    json_t *keys = json_object_get(top->join_keys, dataset->name);
    json_int_t digest = (json_int_t)dataset->features.splits_digest;
    if ((keys && json_object_set(dataset->definition, "@keys", keys) != 0) ||
        (digest && json_object_set_new(dataset->definition, "@splits", json_integer(digest)) != 0))
        return sf_fail_memory(error);
    return SF_OK;
}

sf_result features_finish(const json_node *at, const config *top, dataset_config *dataset,
                          sf_error *error)
{
    const feature_config *features = &dataset->features;
    json_node share = cfg_member(at, "share");
    SF_TRY(splits_check(at, dataset, error));
    SF_TRY(histories_check(at, dataset, error));
    SF_TRY(groups_check(at, dataset, error));
    if (features->fitted.count && dataset->share.is_on && !dataset->share.hosts &&
        !features->fit_file)
        return cfg_fail(&share, error,
                        "hosts that have their own files need one fit: give \"fit\" a \"file\"");
    if (features->fitted.count)
        SF_TRY(mark_kept(dataset, error));
    SF_TRY(joins_make_miss_row(dataset, error));
    return amend_definition(top, dataset, error);
}

void features_free(feature_config *features)
{
    for (size_t i = 0; i < features->allocations.count; i++)
        free(features->allocations.at[i]);
    free(features->allocations.at);
    free(features->elements.at);
    free(features->hidden.at);
    free(features->fit_file);
    free(features->joins.at);
    free(features->side_keys.at);
    free(features->histories.at);
    sf_arrays_free(&features->miss);
}
