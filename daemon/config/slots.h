/* The keys that say what a dataset's records are: slots, prefixes, rules, sampling and grouping. */
#pragma once

#include "daemon/config/config.h"

/* Makes both schemas, and adds to the recipe. */
sf_result records_config_read(const json_node *at, dataset_config *dataset, sf_error *error);
