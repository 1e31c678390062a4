/* GET /metrics over HTTP, on the loop. */
#pragma once

#include "daemon/core/context.h"

typedef struct metrics metrics;

/* Does nothing unless the config has an address for it. Sets the daemon's `metrics_address`. */
sf_result metrics_open(daemon_context *daemon, metrics **out, sf_error *error);
/* It takes NULL. */
void metrics_close(daemon_context *daemon, metrics *self);
