/* A chunk of MultiSlot text, line by line. */
#pragma once

#include "format/multislot/multislot.h"
#include "source/chunk.h"
#include "transform/record_writer.h"

#define SF_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Past this, a line is parsed in ways that need less memory, and not in the fastest. */
#define SF_LONG_LINE (256 * SF_KIB)

extern const char sf_stray_return[]; /* a reason */

/* `fast` may be NULL. False if memory ran out. */
bool sf_lines_parse(sf_record_writer *writer, sf_multislot_fast *fast, sf_chunk chunk);

/* Those that are not blank. */
uint64_t sf_lines_count(sf_chunk chunk);

/* A bound on its words, empty ones too. It is tight only for a long line. */
size_t sf_line_most_words(sf_line line);

/* Trims the line at `*at`, and moves on to the next. */
sf_line sf_line_take(const char **at);

/* Without white space at either end, or a byte order mark; so it may be empty. */
sf_line sf_line_trim(const char *start, const char *end);
