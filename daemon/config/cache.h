#pragma once

#include "daemon/config/config.h"
#include "daemon/config/json.h"

#define CACHE_KEYS "cache", "cache_limit", "cache_depends", "cache_remote"

/* Last, since it also sets the recipe's digests of the other keys. */
sf_result cache_config_read(const json_node *at, dataset_config *dataset, sf_error *error);
