/* Keeps a table and its `file` in step. The daemon loads the file when the config first names it,
 * and saves to it as `save_on` says. That work runs on trays of its own, which no client can end.
 */
#pragma once

#include "daemon/op/async_op.h"

extern const work_kind table_load_work, table_save_work;

/* As table_find, and has its file loaded if that is new to it. */
sf_result table_open(daemon_state *daemon, const table_config *settings, table **out,
                     sf_error *error);

/* Opens the config's tables; with `no_load`, only those that have been used. */
void table_files_open_all(daemon_state *daemon);

/* While the daemon stops, before each tables_collect. */
void table_files_save_on_stop(daemon_state *daemon);

/* After a commit. Says whether the table saves on it. */
bool table_files_save_on_commit(table *self);

/* SF_PENDING until an automatic save of that many `writes` has ended, and then its outcome. */
sf_result table_files_await_save(const table *self, uint64_t writes, sf_error *error);

/* When work on any file has ended, or could not start. */
void table_files_worked(const async_op *work, const sf_error *outcome);
