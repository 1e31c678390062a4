/* The order in which a dataset's feature_config is read. */
#pragma once

#include "daemon/config/config.h"

/* Once the schemas have the config's own slots, and before they are finished. */
sf_result features_read(const json_node *at, const config *top, dataset_config *dataset,
                        sf_error *error);

/* Once the format has had its say in the mapping. */
sf_result features_bind(dataset_config *dataset, sf_error *error);

/* Last. */
sf_result features_finish(const json_node *at, const config *top, dataset_config *dataset,
                          sf_error *error);

void features_free(feature_config *features);
