/* Reads a list of [slot, operator, value]. */
#pragma once

#include "daemon/config/feature/hidden.h"

/* An absent key gives none. */
sf_result conditions_read(json_node at, dataset_config *dataset, operand_source *operand_of,
                          sf_conditions *conditions, sf_error *error);
