/* Checks a client's Work against its rights, the table and the tray, and queues it. */
#pragma once

#include "daemon/op/async_op.h"
#include "proto/frame.h"

/* With SF_OK, `*out` has the work's outcome or will get it. */
sf_result table_request_submit(daemon_state *daemon, const client *from, const Sfp__Work *request,
                               async_op **out, sf_error *error);
