#include "daemon/service/systemd.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"

#include "base/clock.h"

static void ping(uv_timer_t *timer)
{
    sd_notify(false, "WATCHDOG=1");
}

void systemd_open(daemon_context *daemon, uv_timer_t *watchdog)
{
    uint64_t microseconds;
    uv_timer_init(&daemon->loop, watchdog);
    if (!daemon->options.is_private && sd_watchdog_enabled(false, &microseconds) > 0)
        uv_timer_start(watchdog, ping, 0, sf_ceil_div(microseconds / 3, 1000));
}

void systemd_ready(const daemon_context *daemon, const char *refusal)
{
    if (!daemon->options.is_private)
        sd_notifyf(false, "READY=1\nSTATUS=%s", refusal ? refusal : "serving");
}

void systemd_reloading(const daemon_context *daemon)
{
    if (!daemon->options.is_private)
        sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, sf_now_ns() / 1000);
}

void systemd_stopping(daemon_context *daemon, uv_timer_t *watchdog)
{
    uv_close((uv_handle_t *)watchdog, NULL);
    if (!daemon->options.is_private)
        sd_notify(false, "STOPPING=1");
}
