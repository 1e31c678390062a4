/* Checks a client's request against its rights, the table and the shared buffer. */
#pragma once

#include "daemon/table/table_op.h"

/* Fills all of `self` but its tables, and changes nothing else. */
sf_result table_request_check(table_op *self, async_op *op, const op_request *request,
                              sf_error *error);

/* The last step of a class's check: opens and retains the tables. */
sf_result table_request_accept(table_op *self, const op_request *request, op_setup *setup,
                               sf_error *error);
