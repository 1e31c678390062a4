#include "client/wait.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "ring/ring.h"

enum {
    FIRST_REPORT_SECONDS = 5,
    HOOK_PERIOD_MS = 1000, /* a signal can land just before poll, or in another thread */
};

sf_result sf_sleep_on(int fd, short events, uint64_t deadline, const sf_client_options *options,
                      sf_error *error)
{
    for (;;) {
        uint64_t left_ms = sf_ceil_div(deadline - sf_min(sf_now_ns(), deadline), 1000000);
        int timeout_ms = (int)sf_min(left_ms, options->interrupted ? HOOK_PERIOD_MS : INT32_MAX);
        int ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, timeout_ms);
        if (ready > 0)
            return SF_OK;
        if (ready < 0 && errno != EINTR)
            return sf_fail_errno(error, "cannot wait");
        if (options->interrupted && options->interrupted(options->context))
            return sf_fail(error, SF_INTERRUPTED, "the wait was interrupted");
        if (sf_now_ns() >= deadline)
            return sf_fail(error, SF_PENDING, "the timeout ran out");
    }
}

uint64_t sf_silence_next_probe(const sf_client_options *options)
{
    return options->silent ? sf_now_ns() + SF_SECOND : SF_NEVER;
}

sf_result sf_silence_count(sf_silence *silence, const sf_client_options *options, sf_error *error)
{
    uint64_t report_at = FIRST_REPORT_SECONDS;
    silence->next_probe_ns = sf_silence_next_probe(options);
    silence->seconds++;
    while (report_at < silence->seconds)
        report_at *= 2;
    if (silence->seconds < report_at)
        return SF_OK;
    sf_error_set(error, SF_INTERRUPTED,
                 "slotfeedd has not answered for %u s: it may be stopped, frozen or overloaded",
                 silence->seconds);
    return options->silent(options->context, error->message, silence->seconds) ? SF_INTERRUPTED
                                                                               : SF_OK;
}

sf_result sf_await_answer(int socket, short events, const sf_client_options *options,
                          sf_error *error)
{
    sf_silence silence = {.next_probe_ns = sf_silence_next_probe(options)};
    for (;;) {
        sf_result result = sf_sleep_on(socket, events, silence.next_probe_ns, options, error);
        if (result != SF_PENDING)
            return result;
        SF_TRY(sf_silence_count(&silence, options, error));
    }
}

/* The probe is a wake-up, which has no reply: the kernel says whether the daemon has read it. */
static sf_result probe(int channel, sf_silence *silence, const sf_client_options *options,
                       sf_error *error)
{
    int unread_bytes = 0;
    if (ioctl(channel, SIOCOUTQ, &unread_bytes) == 0 && unread_bytes > 0)
        return sf_silence_count(silence, options, error);
    sf_ring_msg_wake(channel);
    *silence = (sf_silence){.next_probe_ns = sf_silence_next_probe(options)};
    return SF_OK;
}

sf_result sf_await_ring_msg(int channel, uint64_t deadline, sf_silence *silence,
                            const sf_client_options *options, sf_error *error)
{
    if (!silence->next_probe_ns)
        silence->next_probe_ns = sf_silence_next_probe(options);
    for (;;) {
        uint64_t wake_at = sf_min(deadline, silence->next_probe_ns);
        sf_result result = sf_sleep_on(channel, POLLIN, wake_at, options, error);
        if (result == SF_OK)
            *silence = (sf_silence){0};
        if (result != SF_PENDING || wake_at < silence->next_probe_ns)
            return result;
        SF_TRY(probe(channel, silence, options, error));
    }
}
