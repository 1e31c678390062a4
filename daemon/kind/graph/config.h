/* A dataset's `graph`, which gives it its files and its schemas. These are kind_graph's operations
 * on the config; its `mode_config` is an sf_graph_spec. */
#pragma once

#include "daemon/config/config.h"

sf_result graph_config_read(const json_node *dataset_keys, dataset_config *dataset,
                            sf_error *error);
void graph_config_free(void *mode_config);
const sf_slot *graph_config_input_slot(const dataset_config *dataset, const sf_slot *served);
