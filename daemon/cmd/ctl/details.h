/* The lines about a pass that check and status both print. */
#pragma once

#include "daemon/cmd/ctl/ctl.h"

/* The pass's graph, hosts, cache, skipped lines and merge, for those that it has. */
void print_pass_details(const json_t *pass, const char *indent);
