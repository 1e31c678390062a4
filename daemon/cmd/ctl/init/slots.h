/* Gives each column of a table its slots, under names that a config allows. */
#pragma once

#include "daemon/cmd/ctl/init/guess.h"
#include "daemon/cmd/ctl/init/table.h"

/* Sets the dataset's "slots", and its "decimal" and "missing" if the table needs them. Fails if a
 * column's numbers would be misread. */
sf_result add_slots(const table *from, guess *out, sf_error *error);
