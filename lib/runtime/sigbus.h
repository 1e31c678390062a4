/* Turns SIGBUS into a failure. Records may lie in a mapped file, and touching a page of it that the
 * disk cannot give, or that is gone, raises that signal. */
#pragma once

#include "base/error.h"

/* Call once per process. Outside sf_sigbus_guard, the signal still kills. */
void sf_sigbus_install(void);

/* Runs `work`, which a longjmp may abandon at any access to a record. So `work` must hold no lock
 * there, and whatever it allocates must be reachable from its context. */
sf_result sf_sigbus_guard(sf_result (*work)(void *context, sf_error *error), void *context,
                          sf_error *error);

/* The error that sf_sigbus_guard gives after SIGBUS. */
sf_result sf_fail_unmapped(sf_error *error);
