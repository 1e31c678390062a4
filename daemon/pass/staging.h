/* The passes' side of a reload. Datasets that have changed load as *staged* passes, which no client
 * can find, beside those that serve. A commit lists them all at once. */
#pragma once

#include "daemon/pass/pass.h"

/* All zeros at the start of a reload. */
typedef struct {
    bool has_restarted; /* a load, because its files had changed */
    bool is_stale;      /* a staged load is of older files than were listed last */
} staging;

/* Stages a load of each dataset of `new` whose keys or files have changed. It keeps the staged
 * loads that it would only begin again. */
sf_result staging_load(staging *self, daemon_context *daemon, config *new, sf_error *error);
/* SF_PENDING while a staged pass loads. Fails as soon as one has, without waiting for the rest. */
sf_result staging_outcome(const daemon_context *daemon, sf_error *error);
/* What the passes that would outlive a commit take. */
uint64_t staging_kept_bytes(const daemon_context *daemon, const config *new);
void staging_commit(daemon_context *daemon, const config *new);
/* After a commit too. Staged passes that are not listed then go. */
void staging_end(daemon_context *daemon);
