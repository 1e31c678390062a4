/* Begin pass and end pass. The trays that hold a table's working set are its *open pass*: one for
 * each rank of one world, all of one pass. It is committed once every rank has begun and every
 * committer has ended, and is given up if a rank leaves before its end has been answered.
 *
 * These are the hooks of trays.c, and do nothing to other work than they name. */
#pragma once

#include "daemon/op/async_op.h"

/* How many ranks hold the table's working set. `*source` is then its pass. */
uint32_t working_set_holders(const daemon_state *daemon, const table *rows, const pass **source);

/* SF_PENDING for a begin while another pass is open, and for an end until it is to commit. */
sf_result working_set_awaits(async_op *self, sf_error *error);

/* When it has its turn at the table. Refuses a write while a pass is open. */
sf_result working_set_starts(async_op *self, sf_error *error);

void working_set_worked(async_op *self, const sf_error *outcome);

/* The client's end pass. With SF_OK the tray has its outcome or will get it. */
sf_result working_set_return(async_op *self, bool write, sf_error *error);
void working_set_abandon(async_op *self);
