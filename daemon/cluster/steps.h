/* The daemon's side of slotfeed-exchange, which alone talks to other hosts.
 *
 * The new pass is held by that client, and so goes if it dies before the commit. From the commit
 * it serves, and keeps its source until the client says that all hosts have committed. So after a
 * kill at any moment, either all hosts have the new pass or all still have the old. */
#pragma once

#include "daemon/op/async_op.h"
#include "daemon/server/connection.h"

/* `*held` is a pass for the client to hold from now on, or NULL; it may be set even with
 * SF_PENDING. `standing` may point into `traffic`, which the caller frees. */
sf_result exchange_step(const connection *from, const Sfp__Exchange *request, pass **held,
                        Sfp__Standing *standing, uint64_t **traffic, sf_error *error);

/* A tray's work for TAKE and GIVE. */
extern const sf_phase exchange_take_phases[], exchange_give_phases[];
