/* Reads the fitted transforms, which are slots' keys, and the dataset's "fit". */
#pragma once

#include "daemon/config/config.h"

#define FITTED_SLOT_KEYS "vocabulary", "standardize"

sf_result fitted_read(const json_node *at, const config *top, dataset_config *dataset,
                      sf_error *error);

/* Has the mapping leave those slots' values as the fit takes them. */
sf_result fitted_bind(dataset_config *dataset, sf_error *error);

/* NULL if the slot is not fitted. */
const sf_fitted_slot *fitted_find(const dataset_config *dataset, uint32_t slot);

/* What a missing value at that position of a slot finally is. */
sf_value slot_default(const dataset_config *dataset, uint32_t slot, uint32_t position);

/* Once all datasets have been read. Of those that name one fit file, the first that has files and
 * is not `like` another fits it, if it is missing. Leaves `by_name` to be sorted. */
void fit_owners_choose(config *top);
