/* Temporary files of the sample, for the decoder and the daemon to read. They spare a second
 * download or run of the pipe command, and bound what a trial loads. */
#pragma once

#include "daemon/cmd/ctl/init/sample.h"

/* Sets each file's `copy`. A columnar file has its index at the end, so it is read where it is or,
 * if it comes from a command or an archive, copied whole. The caller removes the copies, even after
 * a failure. */
sf_result make_copies(sample *of, sf_error *error);
void remove_copies(sample *of);
