/* A reload is all or nothing. A worker reads the config and lists its files; the datasets that
 * have changed load beside the old passes; only if all succeed does anything take effect. Readers
 * keep their passes throughout. */
#pragma once

#include "daemon/core/context.h"

/* Returns the number that `reloads_ended` will reach. It joins a reload under way: the config is
 * read again, and only the loads that differ start anew. Follow it with daemon_update. */
uint64_t reload_ask(daemon_state *daemon);

void reload_advance(daemon_state *daemon);
