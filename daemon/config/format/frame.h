/* How a dataset reads frames: its slots come from Arrow's columns, whatever its files' format. */
#pragma once

#include "daemon/config/config.h"

/* No config_memory may be open. Free the mapping even if this fails. */
sf_result frame_mapping_read(const dataset_config *dataset, sf_mapping *mapping, sf_error *error);
