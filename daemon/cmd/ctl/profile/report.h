/* The profile as JSON, which docs/profile.md defines. The terminal's text and the page are made
 * from it alone. */
#pragma once

#include "daemon/cmd/ctl/profile/part.h"

/* `reference` is the one of the parts that the others drift from, or NULL. It changes their counts.
 * The caller drops `*report`, even after a failure. */
sf_result report_make(part *parts, size_t count, const part *reference, json_t **report,
                      sf_error *error);
