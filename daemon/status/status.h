/* The daemon's state as JSON, from which slotfeedctl's reports and the metrics are all made. Each
 * module describes itself, and this joins them. */
#pragma once

#include <jansson.h>

#include "daemon/auth/budget.h"

/* Only the datasets and tables that `who` may read. NULL if memory ran out. */
json_t *status_of_daemon(daemon_context *daemon, const peer *who);
