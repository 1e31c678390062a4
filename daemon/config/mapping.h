/* Builds a dataset's mapping from its "prefix" and "slots". */
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/feature/fitted.h"
#include "daemon/config/transform.h"

#define MAPPING_SLOT_KEYS                                                                          \
    "from", "split", "pair", "max_length", "keep", "unit", "cross", TRANSFORM_KEYS, FITTED_SLOT_KEYS

/* Call it once the schemas and the format have been read. Not every format has a mapping. */
sf_result mapping_config_read(const json_node *at, dataset_config *dataset, sf_error *error);

/* Reads a separator of cells or of a list's items. Leaves `out` alone if the key is absent. */
sf_result separator_read(json_node at, char out[SF_MAX_SEPARATOR], sf_error *error);

/* Reads "max_length" and "keep". */
sf_result max_length_read(const json_node *element, const sf_slot *slot,
                          sf_slot_mapping *slot_mapping, sf_error *error);
