/* The client's waits, which call the `interrupted` and `silent` hooks of sf_client_options.
 *
 * A healthy daemon answers every request and reads every channel message at once, however slow its
 * loads are. So a long wait probes the daemon once a second, and only the seconds for which a probe
 * or a request goes unanswered count as silence. They are counted and not read off the clock, which
 * also runs while this process is the one that is stopped. */
#pragma once

#include "base/error.h"

/* Until `fd` has these poll events or hangs up; SF_PENDING at the deadline. */
sf_result sf_sleep_on(int fd, short events, uint64_t deadline, const sf_client_options *options,
                      sf_error *error);

/* All zeros is the state after an answer. */
typedef struct {
    uint64_t next_probe_ns;
    uint32_t seconds;
} sf_silence;

/* When a wait that starts now should probe: never, if there is no `silent` hook. */
uint64_t sf_silence_next_probe(const sf_client_options *options);

/* Counts one more second of silence. SF_INTERRUPTED if the hook ends the wait. */
sf_result sf_silence_count(sf_silence *silence, const sf_client_options *options, sf_error *error);

/* As sf_sleep_on with no deadline, for a control socket that the daemon should read or answer on.
 */
sf_result sf_await_answer(int socket, short events, const sf_client_options *options,
                          sf_error *error);

/* As sf_sleep_on, for a message on a reader's channel. Keep `silence` between calls. */
sf_result sf_await_ring_msg(int channel, uint64_t deadline, sf_silence *silence,
                            const sf_client_options *options, sf_error *error);
