/* A chunk: a part of one epoch of a graph, as a pass whose keys are its own nodes'. It has no
 * records of its own, and counts against its user's budget. */
#pragma once

#include "daemon/pass/pass.h"

/* Chunk `number` of the epoch that a reader with these options would take; SF_END past the last.
 * All of a user's requests for it get the same pass. Refer to it before the next passes_collect. */
sf_result chunk_find_or_create(pass *whole, const reader_params *params, uint64_t number,
                               budget *user, pass **out, sf_error *error);
