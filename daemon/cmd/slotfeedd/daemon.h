/* Puts the modules together: the order in which they start, advance and stop. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/core/context.h"

/* Takes over `first`. If this fails, the daemon is already stopping. */
sf_result daemon_start(daemon_context *daemon, const daemon_options *options, config *first,
                       sf_error *error);
/* Follows any start: serves until told to stop, and returns only when all is freed. */
void daemon_run(daemon_context *daemon);
