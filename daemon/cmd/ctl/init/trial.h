/* Loads the sample with a candidate config, in a private daemon. */
#pragma once

#include "daemon/cmd/ctl/init/guess.h"
#include "daemon/cmd/ctl/init/sample.h"

/* Fails with the daemon's own message unless the sample loads. A few bad lines among many good ones
 * are a doubt instead, and the config gets the "max_bad_lines" that lets them pass. */
sf_result try_loading(const sample *from, guess *candidate, sf_error *error);
