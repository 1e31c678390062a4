/* Keeps parallel lists in step: slots that take the parts of the same items, such as ids and their
 * weights. An error is about `slots`. */
#pragma once

#include "daemon/config/config.h"

/* Has slot `other` cut wherever slot `one` is. Both are numbers in the input schema. */
sf_result parallel_lists_cut_alike(const json_node *slots, dataset_config *dataset, size_t one,
                                   size_t other, sf_error *error);

/* For the slots with a "pair" that read the same columns. */
sf_result pairs_keep_in_step(const json_node *slots, dataset_config *dataset, sf_error *error);
