/* A chunk of MultiSlot text, line by line. */
#pragma once

#include "format/intake.h"
#include "format/multislot.h"
#include "source/chunk.h"

#define SF_BYTE_ORDER_MARK "\xEF\xBB\xBF"

extern const char sf_stray_return[]; /* a reason */

/* `fast` may be NULL. False if memory ran out. */
bool sf_lines_parse(sf_intake *intake, sf_multislot_fast *fast, sf_chunk chunk);

/* Those that are not blank. */
uint64_t sf_lines_count(sf_chunk chunk);

/* Trims the line at `*at`, and moves on to the next. */
sf_line sf_line_take(const char **at);

/* Without white space at either end, or a byte order mark; so it may be empty. */
sf_line sf_line_trim(const char *start, const char *end);
