/* Reads "groups". */
#pragma once

#include "daemon/config/config.h"

/* After the histories. */
sf_result groups_read(const json_node *at, dataset_config *dataset, sf_error *error);

/* Once all of the dataset has been read: refuses what they do not go with. */
sf_result groups_check(const json_node *at, const dataset_config *dataset, sf_error *error);
