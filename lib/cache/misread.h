/* Cache files of version 1 were written by a parser that misread some files in silence. A cache
 * file does not hold its source's text, so this judges by the dataset's keys, the stored counts and
 * the largest ids. What it suspects is parsed again, once; everything else still hits. */
#pragma once

#include "cache/cache_file.h"
#include "format/format.h"

/* `file` has been checked. `largest` has its largest id for each field. */
bool sf_cache_file_may_be_misread(const sf_cache_file_reader *file, const uint64_t *largest,
                                  const sf_schema *schema, const sf_format_spec *spec);
