/* The daemon's state as JSON, from which slotfeedctl's reports and the metrics are all made. All
 * give NULL if memory ran out. */
#pragma once

#include "daemon/pass/pass.h"

/* Only the datasets that `who` may read. */
json_t *status_of_daemon(daemon_state *daemon, const peer *who);

/* With its slots, and without its files. */
json_t *status_of_pass(pass *self);

/* A run of the array of its files, as text that goes on from the run before. The caller frees it.
 */
char *status_of_files(pass *self, size_t first, size_t count);

/* Takes over `json`, which may be NULL. The caller frees the text. */
char *status_text(json_t *json);
