/* Chooses slots from a sample's statistics. Rows beyond the sample must load too, so in doubt a
 * slot gets the type that accepts more. Like slots with consecutive names merge, as in C{1..26}. */
#pragma once

#include "daemon/cmd/ctl/init/sample_stats.h"

/* Sets the dataset's "slots", and its "decimal" and "missing" if the sample needs them. */
void add_slots(const sample_stats *stats, json_t *dataset);

/* For the dataset's "columns". */
json_t *column_names_of(const sample_stats *self);
