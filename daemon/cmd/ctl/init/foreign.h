/* Files that slotfeed does not read as they are, and that must not be mistaken for ones it does. */
#pragma once

#include "daemon/cmd/ctl/init/sample.h"

/* Fails with what such a file is, and with the pipe command that makes it readable if one does. */
sf_result refuse_foreign(const sample *from, sf_error *error);

/* Says `what` is wrong with the files, and how to have init read it through `command`. */
sf_result refuse_with_command(const sample *from, const char *what, const char *command,
                              sf_error *error);
