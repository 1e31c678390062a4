/* The socket that clients connect to. Only the daemon's own user, and root, are let in: a client
 * can name any file, and the config can name any command. */
#pragma once

#include "daemon.h"

/* Replaces a dead daemon's socket, but not a live one's. */
sf_result listener_open(daemon_state *daemon, const char *path, sf_error *error);

/* Does nothing if none is open. */
void listener_close(daemon_state *daemon);

/* NULL if none is open. */
const char *listener_path(const daemon_state *daemon);
