#pragma once

#include "config.h"
#include "key.h"

/* `at` is a member of "datasets". Free the result even if this fails. */
sf_result dataset_config_read(const key *at, const config *top, dataset_config *dataset,
                              sf_error *error);
void dataset_config_free(dataset_config *dataset);
