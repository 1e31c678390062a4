/* Gives the ranks of a job the same pass, even if a load lands between their starts.
 *
 * A rank joins its job's oldest rendezvous that it is not yet in, or starts a new one on the
 * dataset's newest pass. So every rank's n-th reader gets the same pass. A rendezvous ends when all
 * ranks have joined, or when all who did have disconnected: a job that crashed leaves nothing
 * behind. It also ends after half an hour, or ranks that are on other hosts would keep every pass
 * for ever.
 *
 * Ranks whose readers have joins or a mixture's sources meet a second time as they open them, and
 * get the first one's passes of those datasets. */
#pragma once

#include "daemon/pass/pass.h"

typedef struct {
    const char *job;
    uint32_t rank, world;
} job_rank;

/* False if memory ran out. */
bool rendezvous_open(daemon_context *daemon);
void rendezvous_close(daemon_context *daemon);

sf_result rendezvous_join(daemon_context *daemon, const client *from, const char *dataset,
                          job_rank who, pass **out, sf_error *error);
/* Undoes the join of a rank whose reader did not open, so that its next try is not taken for its
 * next reader. */
void rendezvous_withdraw(daemon_context *daemon, const client *from, job_rank who, uint64_t id);
/* What an earlier rank's reader of that pass has joined or mixed, or NULL. */
const struct side_passes *rendezvous_sides(const daemon_context *daemon, const client *from,
                                           job_rank who, uint64_t id);
/* For a reader that has opened with those. */
sf_result rendezvous_share_sides(daemon_context *daemon, const client *from, job_rank who,
                                 pass *source, const struct side_passes *sides, sf_error *error);
/* For a client that has gone. Returns whether any rendezvous has ended. */
bool rendezvous_forget(daemon_context *daemon, const client *gone);
void rendezvous_expire(daemon_context *daemon);
