/* One escaped line on standard error for each event. Lines go through a bounded queue to a thread
 * that writes them, so a reader that stalls costs lines and never the service. Thread-safe. */
#pragma once

#include "base/core.h"

/* `quiet` leaves only warnings: a private daemon shares its parent's terminal. If standard error is
 * the journal, lines start with their priority instead of the program's name. */
void log_open(bool quiet);

/* Waits until the queue has been written, or for a second. Call it before exiting. */
void log_close(void);

void log_info(const char *format, ...) SF_PRINTF(1, 2);
void log_warning(const char *format, ...) SF_PRINTF(1, 2);

/* For a failure that a client is also told of, and so a private daemon need not repeat. */
void log_error(const char *format, ...) SF_PRINTF(1, 2);
