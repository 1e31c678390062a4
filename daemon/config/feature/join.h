/* Reads "join", and prepares the datasets that are joined. */
#pragma once

#include "daemon/config/config.h"

/* Before any dataset is read: sets the config's `join_keys`. */
sf_result joins_survey(config *top, const json_node *datasets, sf_error *error);

/* The dataset's own joins, and the keys that others join it by. */
sf_result joins_read(const json_node *at, const config *top, dataset_config *dataset,
                     sf_error *error);

/* Once the schemas and the mapping are complete. */
sf_result joins_make_miss_row(dataset_config *dataset, sf_error *error);

/* Once all datasets have been read. */
sf_result joins_check(const config *top, const json_node *datasets, sf_error *error);
