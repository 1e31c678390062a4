/* The command line of the Parquet reader, lib/python/slotfeed/_parquet.py. Its text is in this
 * program, so that any Python with pyarrow will do, and two versions cannot mix. */
#pragma once

#include "transform/mapping.h"

/* `python` may be NULL. Leaves a NULL after the last word. False if memory ran out. */
bool parquet_command(const char *python, const sf_input_column *columns, size_t count,
                     sf_strings *words);
