#pragma once

#include "daemon/config/config.h"
#include "daemon/config/transform.h"

#define MAPPING_SLOT_KEYS "from", "split", "max_length", "unit", TRANSFORM_KEYS
#define MAPPING_KEYS "delimiter", "header", "columns", "quoting", "decimal", "missing"

/* After the schemas and the format. A MultiSlot dataset has a mapping only if a key calls for it.
 */
sf_result mapping_config_read(const json_node *at, dataset_config *dataset, sf_error *error);
