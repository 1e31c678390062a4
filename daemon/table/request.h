/* Checks a client's Work against its rights, the table and the tray, and queues it. */
#pragma once

#include "daemon/op/async_op.h"
#include "daemon/server/connection.h"

/* With SF_OK, `*out` has the work's outcome or will get it. */
sf_result table_request_submit(const connection *from, const Sfp__Work *request, async_op **out,
                               sf_error *error);
