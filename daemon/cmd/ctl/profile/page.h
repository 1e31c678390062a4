/* The report as one page of HTML, with inline styles and SVG, and no script. */
#pragma once

#include <jansson.h>

void print_page(const json_t *report);
