/* The socket that clients connect to. */
#pragma once

#include "daemon/core/context.h"

typedef struct listener listener;

/* Takes systemd's socket if there is one. Otherwise it replaces a dead daemon's at `path`, but not
 * a live one's. Sets the daemon's `socket_address`. */
sf_result listener_open(daemon_context *daemon, const char *path, listener **out, sf_error *error);
/* It takes NULL. */
void listener_close(daemon_context *daemon, listener *self);
