/* sd_notify(3). Without systemd, and in a private daemon, these tell no one. */
#pragma once

#include "daemon/core/context.h"

/* Starts pinging the watchdog: from the loop, so that a stuck loop is noticed. */
void systemd_open(daemon_context *daemon, uv_timer_t *watchdog);
/* Once the daemon listens, though loads may go on; and after each reload, with the reason if that
 * was refused. */
void systemd_ready(const daemon_context *daemon, const char *refusal);
void systemd_reloading(const daemon_context *daemon);
void systemd_stopping(daemon_context *daemon, uv_timer_t *watchdog);
