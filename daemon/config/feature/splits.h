/* Reads "splits" and "downsample". */
#pragma once

#include "daemon/config/config.h"

sf_result splits_read(const json_node *at, dataset_config *dataset, sf_error *error);

/* Once all of the dataset has been read: refuses what they do not go with. */
sf_result splits_check(const json_node *at, const dataset_config *dataset, sf_error *error);

/* A split's number; SF_NO_SPLIT for NULL. The error lists the names. */
sf_result split_find(const dataset_config *dataset, const char *name, uint8_t *number,
                     sf_error *error);

/* The same for the name at `at`. It leaves `*number` alone if that is absent. */
sf_result split_name_read(json_node at, const dataset_config *dataset, uint8_t *number,
                          sf_error *error);
