/* Turns SIGBUS into a failure. Records may lie in a mapped file, and touching a page of it that the
 * disk cannot give, or that is gone, raises that signal. */
#pragma once

#include "base/error.h"

/* Once for a process. Outside sf_sigbus_guard, the signal still kills. */
void sf_sigbus_install(void);

/* Runs `work`, which may be left at any access to a record: it holds no lock there, and what it
 * has allocated should hang off its context. */
sf_result sf_sigbus_guard(sf_result (*work)(void *context, sf_error *error), void *context,
                          sf_error *error);

/* The failure that it gives. */
sf_result sf_fail_unmapped(sf_error *error);
