/* GET /metrics over HTTP, on the loop, if the config has an address for it. */
#pragma once

#include "daemon/core/context.h"

sf_result metrics_open(daemon_state *daemon, sf_error *error);
void metrics_close(daemon_state *daemon);

/* "host:port", or NULL. */
const char *metrics_address(const daemon_state *daemon);
