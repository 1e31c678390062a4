/* The end of an out-of-memory error: who has the memory. */
#pragma once

#include "daemon/pass/pass.h"

/* If the failure came from the memory limit, adds who holds the memory: the largest passes, the
 * processes that read them, and other users. With `discreet`, no dataset is named but that of
 * `failed`. */
void memory_report_append(const pass *failed, bool discreet, sf_error *error);
