/* Readers and chunks of a pass that is a graph. */
#pragma once

#include "control.pb-c.h"
#include "daemon/auth/budget.h"
#include "daemon/pass/pass.h"

/* What a reader of the graph, or of a chunk of it, draws, and its plan. */
sf_result graph_choose(const pass *source, const Sfp__Open *request, sf_graph_reader *graph_reader,
                       sf_plan *plan, sf_error *error);

/* A part of the epoch that those options describe, as a pass whose keys are its own nodes'. All of
 * a user's requests for it get the same pass. SF_END past the last. Mark it before the next sweep.
 */
sf_result graph_chunk(pass *whole, const Sfp__Open *options, uint64_t number, budget *user,
                      pass **out, sf_error *error);

/* NULL if memory ran out. */
json_t *graph_facts(const pass *self);
