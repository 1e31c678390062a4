/* The socket that clients connect to. */
#pragma once

#include "daemon/core/context.h"

/* Takes systemd's socket if there is one. Otherwise it replaces a dead daemon's at `path`, but not
 * a live one's. */
sf_result listener_open(daemon_state *daemon, const char *path, sf_error *error);

/* Does nothing if none is open. */
void listener_close(daemon_state *daemon);

/* NULL if none is open. */
const char *listener_path(const daemon_state *daemon);
