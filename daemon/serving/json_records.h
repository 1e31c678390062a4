/* JSON Lines as a source of records. The daemon has Arrow read them, which takes a Python process;
 * a request is a few lines, and jansson is at hand. */
#pragma once

#include "daemon/serving/record_frame.h"

/* As record_frame_write, with a record for each line. */
sf_result json_records_to_frame(const char *text, size_t bytes, const record_columns *wanted,
                                sf_bytes *frame, sf_error *error);
