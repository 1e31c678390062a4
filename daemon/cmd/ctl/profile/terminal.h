/* The report as plain text. */
#pragma once

#include <jansson.h>

void print_for_terminal(const json_t *report);
