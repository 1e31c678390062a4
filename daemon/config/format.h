/* A dataset's `format`, and the keys that go with it. */
#pragma once

#include "daemon/config/config.h"

/* After the schemas. */
sf_result format_config_read(const json_node *at, const config *top, dataset_config *dataset,
                             sf_error *error);
