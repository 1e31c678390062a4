/* Passes as JSON. All of these give NULL if memory ran out. */
#pragma once

#include <jansson.h>

#include "daemon/pass/pass.h"

/* The members "datasets", "passes", "loads" and "failed_loads" of the daemon's status, with only
 * the datasets that `who` may read. */
json_t *passes_describe(daemon_context *daemon, const peer *who);
/* With its slots, and without its files. */
json_t *pass_describe(pass *self);
/* Some items of the array of its files, as text that goes on from the items before. The caller
 * frees it. */
char *pass_describe_files(pass *self, size_t first, size_t count);
/* What a load has mostly waited for: "command", "parse" or "max_commands"; NULL if it has not
 * begun. */
const char *bottleneck_of_load(const sf_load_stats *stats);

/* A slot's name, type and shape. */
json_t *slot_describe(const sf_slot *slot);

/* What a column that has the values of one of the pass's own slots adds to that. */
json_t *pass_describe_ids(const pass *self, const sf_slot *slot);

/* Likewise, for one that is joined from a slot of a side's pass. */
json_t *pass_describe_origin(pass *side, const sf_slot *slot);

/* The "slots" of its description, by its dataset. */
json_t *pass_describe_slots(pass *self);
