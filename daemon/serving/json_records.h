/* JSON Lines as a source of records. The daemon has Arrow read them, which takes a Python process;
 * a request is a few lines, and jansson is at hand. */
#pragma once

#include "daemon/serving/request.h"

/* As serving_request_write, with a record for each line. */
sf_result json_records_to_request(const char *text, size_t bytes, const serving_plan *plan,
                                  serving_request *request, sf_error *error);
