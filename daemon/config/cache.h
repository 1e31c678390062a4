/* A dataset's cache keys, and the digests of its other keys. */
#pragma once

#include "daemon/config/config.h"

/* Last, since the digests depend on the dataset's mapping and command. */
sf_result cache_config_read(const json_node *at, dataset_config *dataset, sf_error *error);
