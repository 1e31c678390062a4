/* Reads the keys that say what a dataset's records are: slots, prefixes, stages, sampling and
 * grouping. */
#pragma once

#include "daemon/config/config.h"

/* Makes the input and the output schema, and adds to the load spec. */
sf_result records_config_read(const json_node *at, const config *top, dataset_config *dataset,
                              sf_error *error);
