/* A reader's joins. It keeps the side datasets' passes that were current when it was opened. */
#pragma once

#include "daemon/config/feature/joiner.h"
#include "daemon/pass/pass.h"

/* Offers the joined columns, and then adds the reader's slots as reader_source_add_slots does.
 * SF_PENDING while a side dataset loads. */
sf_result pass_add_slots(pass *self, const reader_params *params, reader_source *source,
                         const sf_block *layout, sf_error *error);

/* The pass of a side dataset that a new reader would get, which this starts to load if need be. */
sf_result side_pass_find(daemon_context *daemon, const char *dataset, pass **side, sf_error *error);

/* The side dataset's table in `sides`, to which this adds it: from `same`, which may be NULL, or
 * else as side_pass_find does. */
sf_result side_passes_keep(daemon_context *daemon, struct side_passes *sides,
                           const struct side_passes *same, const char *dataset, join_table *table,
                           sf_error *error);
void side_passes_release(struct side_passes *sides);
