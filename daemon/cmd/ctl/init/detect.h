/* Each detector proposes a config for one family of formats. It gives SF_END if the sample does not
 * look like that family, and fails if it does but would be misread. */
#pragma once

#include "daemon/cmd/ctl/init/guess.h"
#include "daemon/cmd/ctl/init/sample.h"

typedef sf_result detector(const sample *from, guess *out, sf_error *error);

detector detect_arrow; /* the formats that Arrow's libraries decode */
detector detect_tfrecord;
detector detect_tokens; /* libsvm, libffm, name:value and value:name */
detector detect_multislot;
detector detect_csv;
detector detect_lists; /* lines of any length, such as a user and then that user's items */
