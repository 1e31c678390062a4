/* The daemon's state as JSON, from which slotfeedctl's reports and the metrics are all made. Both
 * give NULL if memory ran out. */
#pragma once

#include "passes.h"

/* Only the datasets that `who` may read. */
json_t *status_of_daemon(daemon_state *daemon, const peer *who);
json_t *status_of_pass(pass *self);
