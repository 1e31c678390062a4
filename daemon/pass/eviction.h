/* Takes old passes back from users who may only read them.
 *
 * A pass that has been replaced or released lives on while anyone holds or reads it, so that a
 * trainer can end its epoch. That may well be more than the user's budget, and does no harm until a
 * load needs the room. Only then is it evicted: its readers fail, and its handles lead nowhere. */
#pragma once

#include "daemon/pass/pass.h"

/* The bytes of the old passes that could be evicted and that the user keeps; with NULL, any user.
 */
uint64_t eviction_kept_bytes(daemon_context *daemon, const budget *user);

/* For a load that memory_limit has refused: evicts old passes, the oldest first, until all users
 * are within their budgets. Says whether memory is on its way back. */
bool eviction_make_room(daemon_context *daemon);

/* For a load that max_passes would refuse: evicts the oldest that it can, if any. */
bool eviction_make_place(daemon_context *daemon);

bool eviction_is_under_way(const daemon_context *daemon);
