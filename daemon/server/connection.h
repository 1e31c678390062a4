/* Clients' control connections: a frame in, a frame out. */
#pragma once

#include "daemon/core/context.h"

/* False if memory ran out. */
bool connections_open(daemon_context *daemon);
void connections_hang_up(daemon_context *daemon);
/* After the loop has ended. */
void connections_close(daemon_context *daemon);

/* Takes over `fd`. A client that is refused is told why. The daemon stops when its `lifeline`
 * closes: that is a private daemon's first connection. */
sf_result connection_open(daemon_context *daemon, int fd, bool is_lifeline, sf_error *error);
/* Answers a client's Hello with an error, whether or not that has come yet. */
void connection_refuse(int fd, const sf_error *error);
