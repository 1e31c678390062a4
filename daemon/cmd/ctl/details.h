/* The lines about a pass that check and status both print. */
#pragma once

#include "daemon/cmd/ctl/ctl.h"

/* Each only if there is something to say: the pass's graph, hosts, cache, skipped lines and merge.
 */
void print_pass_details(const json_t *pass, const char *indent);
