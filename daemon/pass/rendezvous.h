/* Gives the ranks of a job the same pass, even if a load lands between their starts.
 *
 * A rank joins the job's oldest round that it is not yet in, or starts a new one on the dataset's
 * newest pass. So every rank's n-th reader gets the same pass. A round ends when all ranks have
 * joined, or when all who did have disconnected: a job that crashed leaves nothing behind. It also
 * ends after half an hour, or ranks that are on other hosts would keep every pass for ever. */
#pragma once

#include "daemon/pass/pass.h"
#include "daemon/server/connection.h"

sf_result rendezvous_join(const connection *from, const Sfp__Find *request, pass **out,
                          sf_error *error);

/* Undoes the join of a rank whose reader did not open, so that its next try is not a later round.
 */
void rendezvous_withdraw(const connection *from, const Sfp__Open *request);

/* Whether a round of its user holds the pass. */
bool rendezvous_hold(const connection *from, uint64_t pass_id);
void rendezvous_forget(daemon_state *daemon, uint64_t connection_id);
void rendezvous_expire(daemon_state *daemon);
