/* What sf_source_open stacks. Each puts itself on top of `*source`, and stays there even when it
 * fails, so that closing `*source` undoes all. */
#pragma once

#include "source/process.h"
#include "source/source.h"

sf_result sf_stack_decompressor(sf_codec codec, sf_tracker *tracker, sf_source **source,
                                sf_error *error);

/* If `*source` is not NULL, it is the command's standard input. `role` names it in errors.
 * `meter` pays for the memory that the command asks for; see SF_MEMORY_FD. */
sf_result sf_stack_command(const char *role, sf_command command, sf_tracker *tracker,
                           sf_source **source, sf_error *error);
