/* Standard input as a FILE argument. */
#pragma once

#include <limits.h>

#include "daemon/cmd/ctl/ctl.h"

/* The daemon opens files by name, so the FILE "-" becomes a name for standard input, in `path`. A
 * pipe is first copied into a temporary file, which lasts as long as this process. */
sf_result resolve_stdin(const invocation *call, char path[PATH_MAX], sf_error *error);
