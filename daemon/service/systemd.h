/* What systemd is told. Without it, and in a private daemon, these do nothing. */
#pragma once

#include "daemon/core/context.h"

/* Starts pinging the watchdog: from the loop, so that a stuck loop is noticed. */
void systemd_open(daemon_state *daemon);

/* Once it listens, though loads may go on; and after each reload, even one that was refused. */
void systemd_ready(const daemon_state *daemon);
void systemd_reloading(const daemon_state *daemon);
void systemd_stopping(daemon_state *daemon);
