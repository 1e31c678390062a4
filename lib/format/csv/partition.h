/* Hive partitioning, as Spark writes it: a folder day=3/ gives all rows below it a column. */
#pragma once

#include "source/chunk.h"

/* Finds the innermost folder of `path` that has the column, in any case. Gives its value, still
 * encoded, which is empty for a null. */
bool sf_partition_find(const char *path, const char *name, sf_line *value);

/* Decodes each %XX, which never makes the text longer. Returns the end of the output. */
char *sf_percent_decode(sf_line text, char *out);
