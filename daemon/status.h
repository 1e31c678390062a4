/* The daemon as JSON. 64-bit ids and fingerprints are strings. NULL if memory ran out. */
#pragma once

#include "passes.h"

json_t *status_of_daemon(daemon_state *daemon);

/* With its slots and its files. */
json_t *status_of_pass(const pass *self);
