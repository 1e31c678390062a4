/* The config's `tables`, and a dataset's `keys` and `table`. */
#pragma once

#include "daemon/config/config.h"

sf_result tables_config_read(json_node at, config *top, sf_error *error);
void tables_config_free(config *top);

/* After the dataset's slots and mode, and the tables. */
sf_result keys_config_read(const json_node *at, const config *top, dataset_config *dataset,
                           sf_error *error);
