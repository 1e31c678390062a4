/* What a slot's transforms leave in its values, so that a client can tell it from the data. */
#pragma once

#include "daemon/config/config.h"

/* The member "transform" of a slot's description, or none if there is nothing to say. Its "default"
 * and "clip" have one item, or one for each column; the bounds are those after `log`. A joined slot
 * of a fixed shape always has a default, which a miss gets. */
json_t *transform_describe(const dataset_config *dataset, const sf_slot *slot, bool is_joined);
