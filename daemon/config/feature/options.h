/* Options that are JSON objects, as readers and serving take them. */
#pragma once

#include "daemon/config/feature/joiner.h"

/* Parses one, which has only these keys unless they are NULL. NULL text is an empty object. The
 * caller drops `at->value`, even on failure. */
sf_result reader_option_parse(const char *name, const char *text, const char *const *keys,
                              json_node *at, sf_error *error);

/* The options `pad` and `pad_side`, for the joiner's columns, once all have been offered. */
sf_result padding_add(const joiner *batch, const char *pad, const char *pad_side, sf_error *error);
