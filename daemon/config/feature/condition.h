/* Reads a list of [slot, operator, value]. */
#pragma once

#include "daemon/config/config.h"

/* Adds a hidden slot for each. An absent key gives none. */
sf_result conditions_read(json_node at, dataset_config *dataset, sf_conditions *conditions,
                          sf_error *error);
