/* A reader's joins. It keeps the side datasets' passes that were current when it was opened. */
#pragma once

#include "daemon/pass/pass.h"

/* Offers the joined columns, and then adds the reader's slots as reader_source_add_slots does.
 * SF_PENDING while a side dataset loads. */
sf_result pass_add_slots(pass *self, const reader_params *params, reader_source *source,
                         const sf_block *layout, sf_error *error);

/* The pass of a side dataset that a new reader would get, which this starts to load if need be. */
sf_result side_pass_find(daemon_context *daemon, const char *dataset, pass **side, sf_error *error);

void side_passes_release(struct side_passes *sides);
