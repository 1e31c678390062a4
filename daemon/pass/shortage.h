#pragma once

#include "daemon/pass/pass.h"

/* If a load failed for memory_limit, adds how far it got, about what it would need, and which
 * settings avoid that. */
void shortage_explain(const pass *failed, sf_error *error);
