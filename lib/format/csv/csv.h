/* CSV. Its options are an sf_csv. Files are read in order, because only the text before a newline
 * tells whether the newline ends a row. */
#pragma once

#include "format/csv/row.h"
#include "format/format.h"

extern const sf_format_ops sf_format_csv;
