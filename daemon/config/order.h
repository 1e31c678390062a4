/* The keys that decide in what order a pass that is not in memory serves its records. */
#pragma once

#include "daemon/config/config.h"

/* Once the dataset has its mode. */
sf_result order_config_read(const json_node *at, const config *top, dataset_config *dataset,
                            sf_error *error);

/* Once all datasets have been read. */
sf_result order_config_link(const json_node *at, const config *top, const dataset_config *dataset,
                            sf_error *error);
