/* The files that init's arguments name, and the patterns by which a config names the same. */
#pragma once

#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/init/guess.h"
#include "source/files.h"

/* Sets the dataset's "files". A folder's documents, such as a README or a schema, are left out.
 * The caller frees `files`, even after a failure. */
sf_result list_files(const invocation *call, guess *out, sf_files *files, sf_error *error);
