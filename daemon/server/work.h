/* The one translation between control.proto's Work and the daemon's asynchronous operations. */
#pragma once

#include "daemon/auth/budget.h"
#include "proto/frame.h"

/* Submits the work, or with `again` asks after it: SF_PENDING until it has completed. Then `reply`
 * points to `counts`, an initialized message, and `*fd` is new memory to send, or -1. */
sf_result work_answer(daemon_context *daemon, const client *from, const Sfp__Work *work,
                      Sfp__Reply *reply, Sfp__Counts *counts, int *fd, sf_error *error);
