/* One escaped line on standard error for each event. Only the loop logs. */
#pragma once

#include "base/core.h"

/* Leaves only warnings: a private daemon shares its parent's terminal. */
void log_be_quiet(void);

void log_info(const char *format, ...) SF_PRINTF(1, 2);
void log_warning(const char *format, ...) SF_PRINTF(1, 2);

/* For a failure that a client is also told of, and so a private daemon need not repeat. */
void log_error(const char *format, ...) SF_PRINTF(1, 2);
