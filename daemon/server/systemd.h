/* What systemd is told. Without it, and in a private daemon, these do nothing. */
#pragma once

#include "daemon/core/context.h"

/* Starts pinging the watchdog: from the loop, so that a stuck loop is noticed. */
void service_open(daemon_state *daemon);

/* Once it listens, though loads may go on; and after each reload, even one that was refused. */
void service_ready(const daemon_state *daemon);
void service_reloading(const daemon_state *daemon);
void service_stopping(daemon_state *daemon);
