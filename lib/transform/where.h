/* The stage that drops the records which fail some conditions. */
#pragma once

#include "transform/condition.h"
#include "transform/stage.h"

typedef struct {
    sf_stage stage;
    sf_conditions conditions;
} sf_where_stage;

/* The slots that were added for the conditions leave the stage empty, and so take no room. */
sf_where_stage sf_where_stage_of(sf_conditions conditions, const sf_schema *input_schema);
