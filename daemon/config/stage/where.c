/* "where": the conditions that a record must meet. */
#include "transform/where.h"

#include "daemon/config/feature/condition.h"
#include "daemon/config/stage/stage.h"

static sf_result prepare(const json_node *at, dataset_config *dataset, sf_error *error)
{
    sf_conditions *conditions = &dataset->features.where;
    SF_TRY(conditions_read(cfg_member(at, "where"), dataset, operand_add, conditions, error));
    sf_where_stage where = sf_where_stage_of(*conditions, &dataset->input_schema);
    return conditions->count ? stage_append(dataset, &where.stage, sizeof where, error) : SF_OK;
}

const stage_config where_stage_config = {.keys = (const char *const[]){"where", NULL},
                                         .prepare = prepare};
