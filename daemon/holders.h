#pragma once

#include "daemon.h"

/* If the failure came from the memory limit, adds who holds the memory: the largest passes, and the
 * processes that read them. */
void holders_name(daemon_state *daemon, sf_error *error);
