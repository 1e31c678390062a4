/* One member of the config's "datasets". */
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/json.h"

/* Checks the names of each dataset's keys, and adds those of the dataset that it is `like`; its own
 * win. Takes time in proportion to the number of datasets. */
sf_result datasets_config_inherit(const json_node *datasets, sf_error *error);

/* `at` is a member of "datasets", after that. Free the result even if this fails. */
sf_result dataset_config_read(const json_node *at, const config *top, dataset_config *dataset,
                              sf_error *error);
void dataset_config_free(dataset_config *dataset);

/* Reads all of them, and checks their joins. Free them even if this fails. */
sf_result datasets_config_read(config *top, json_node datasets, sf_error *error);
void datasets_config_free(config *top);
