/* The statistics of slots that check prints. */
#pragma once

#include "daemon/cmd/ctl/ctl.h"

/* Reads a pass, and adds to each used slot in its description: values, empty, zeros, min_length,
 * max_length, and for numbers min and max. */
sf_result add_slot_statistics(const invocation *call, json_t *description, sf_error *error);
