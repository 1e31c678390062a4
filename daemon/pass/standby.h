/* The passes' side of a reload. Datasets that have changed load as *standby* passes, which no
 * client can find, beside those that serve. A commit publishes them all at once. */
#pragma once

#include "daemon/pass/pass.h"

/* All zeros at the start of a reload. */
typedef struct {
    bool has_restarted; /* a load, because its files had changed */
    bool is_stale;      /* a standby load is of older files than were listed last */
} standby_state;

/* Starts a standby load of each dataset of `new` whose keys or files have changed. It keeps the
 * standby loads that it would only begin again. */
sf_result standby_load(standby_state *self, daemon_context *daemon, config *new, sf_error *error);
/* SF_PENDING while a standby pass loads. Fails as soon as one has, without waiting for the rest. */
sf_result standby_outcome(const daemon_context *daemon, sf_error *error);
/* What the passes that would outlive a commit take. */
uint64_t standby_kept_bytes(const daemon_context *daemon, const config *new);
void standby_commit(daemon_context *daemon, const config *new);
/* After a commit too. Standby passes that are not published then go. */
void standby_end(daemon_context *daemon);
