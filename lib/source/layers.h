/* What sf_source_open stacks. Each puts itself on top of `*source`, and stays there even when it
 * fails, so that closing `*source` undoes all. */
#pragma once

#include "source/process.h"
#include "source/source.h"

sf_result sf_stack_decompressor(sf_codec codec, sf_source **source, sf_error *error);

/* If `*source` is not NULL, it is the command's standard input. `role` names it in errors. */
sf_result sf_stack_command(const char *role, sf_command command, sf_source **source,
                           sf_error *error);
