/* A source that is the output of a command. It fails unless the command exits with 0. */
#pragma once

#include "memory/tracker.h"
#include "source/byte_source.h"
#include "source/process.h"

/* Pushes a command on `*source`, which becomes its standard input unless it is NULL. Even after a
 * failure, closing `*source` frees everything. `role` names the command in errors, and `tracker` is
 * charged for the memory that the command asks for; see SF_MEMORY_FD. */
sf_result sf_stack_command(const char *role, sf_command command, sf_tracker *tracker,
                           sf_source **source, sf_error *error);
