/* A reader's joins, and a mixture's sources. It keeps those datasets' passes that were current when
 * it was opened. */
#pragma once

#include "daemon/config/feature/joiner.h"
#include "daemon/pass/pass.h"

join_table pass_join_table(pass *self);

/* The pass of a side dataset that a new reader would get, which this starts to load unless
 * the dataset was released. */
sf_result side_pass_find(daemon_context *daemon, const char *dataset, pass **side, sf_error *error);

/* A dataset's pass in `sides`, to which this adds it: from `same`, which may be NULL, or
 * else as side_pass_find does. */
sf_result side_passes_take(daemon_context *daemon, struct side_passes *sides,
                           const struct side_passes *same, const char *dataset, pass **side,
                           sf_error *error);
/* The same for a join, which needs its table. */
sf_result side_passes_keep(daemon_context *daemon, struct side_passes *sides,
                           const struct side_passes *same, const char *dataset, join_table *table,
                           sf_error *error);
/* Adds to `holds` a hold on each of a reader's `sides`. False if memory ran out. */
bool side_passes_hold(struct side_passes *holds, const struct side_passes *sides,
                      const budget *user);
void side_passes_release(struct side_passes *sides);
