/* The stage that makes a record for each place of some lists: the slots with a `place_width`. */
#pragma once

#include "transform/stage.h"

sf_stage sf_explode_stage_of(const sf_schema *input_schema);
