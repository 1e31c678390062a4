/* Keeps a table and its `file` in step. The daemon loads the file when the config first names it,
 * and saves to it as `save_on` says. These are its own operations, which no client can cancel. */
#pragma once

#include "daemon/table/table.h"

/* As table_find, and queues a load if the config's file is new to the table. */
sf_result table_open(daemon_context *daemon, const table_config *settings, table **out,
                     sf_error *error);

/* During a stop: queues the last save, once no operation uses the table. */
void table_save_on_stop(table *self);

/* After a commit. Returns whether the table saves on commits. */
bool table_save_on_commit(table *self);

/* SF_PENDING until an automatic save of that many `writes` has ended, and then its outcome. */
sf_result table_await_save(const table *self, uint64_t writes, sf_error *error);
