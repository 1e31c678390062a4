/* One escaped line on standard error for each event. Only the loop logs. */
#pragma once

#include "base/core.h"

/* `quiet` leaves only warnings: a private daemon shares its parent's terminal. If standard error is
 * the journal, lines start with their priority instead of the program's name. */
void log_open(bool quiet);

void log_info(const char *format, ...) SF_PRINTF(1, 2);
void log_warning(const char *format, ...) SF_PRINTF(1, 2);

/* For a failure that a client is also told of, and so a private daemon need not repeat. */
void log_error(const char *format, ...) SF_PRINTF(1, 2);
