/* The embedding tables, as the rest of the daemon sees them. A table outlives any one config. The
 * operations on a table are in ops.h. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/core/context.h"

/* Once the loop exists. False if memory ran out. */
bool tables_open(daemon_context *daemon);
/* When the daemon begins to stop. */
void tables_stop(daemon_context *daemon);
/* After the loop has ended. */
void tables_close(daemon_context *daemon);

/* Brings the tables in line with the config: loads their files, and frees those that it lacks and
 * nothing uses. During a stop it saves those that ask for that, and frees all. */
void tables_advance(daemon_context *daemon);
bool tables_are_being_freed(const daemon_context *daemon);

/* Fails if the new config would lose rows. */
sf_result tables_check_reload(const daemon_context *daemon, const config *new, sf_error *error);

/* For the status. */
json_t *table_to_json(const daemon_context *daemon, const table_config *settings);
